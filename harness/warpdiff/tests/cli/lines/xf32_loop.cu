// One wave computes a 16 x 16 tile of A times the transpose of B.
__global__ void k(const float* a, const float* b, float* c, int depth) {
    const int l = threadIdx.x;
#ifdef __HIP_PLATFORM_AMD__
    typedef float f2 __attribute__((ext_vector_type(2)));
    typedef float f4 __attribute__((ext_vector_type(4)));
    f4 d = {};
    for (int s = 0; s < depth; s += 8) {
        const int at = l % 16 * depth + s + l / 16 * 2;
        d = __builtin_amdgcn_mfma_f32_16x16x8_xf32(*(const f2*)&a[at], *(const f2*)&b[at], d, 0, 0, 0);
    }
    for (int i = 0; i < 4; ++i) c[(l / 16 * 4 + i) * 16 + l % 16] = d[i];
#else
    for (int e = l; e < 256; e += warpSize) {
        float d = 0;
        for (int s = 0; s < depth; ++s) d = fmaf(float(a[e / 16 * depth + s]), float(b[e % 16 * depth + s]), d);
        c[e] = d;
    }
#endif
}
