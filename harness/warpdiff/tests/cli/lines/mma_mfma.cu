#include <cuda_fp16.h>
// One wave computes a 16 x 16 tile of A times the transpose of B.
__global__ void k(const __half* a, const __half* b, float* c, int depth) {
    const int l = threadIdx.x;
#ifdef __HIP_PLATFORM_AMD__
    typedef _Float16 h4 __attribute__((ext_vector_type(4)));
    typedef float f4 __attribute__((ext_vector_type(4)));
    f4 d = {};
    for (int s = 0; s < depth; s += 16) {
        const int at = l % 16 * depth + s + l / 16 * 4;
        d = __builtin_amdgcn_mfma_f32_16x16x16f16(*(const h4*)&a[at], *(const h4*)&b[at], d, 0, 0, 0);
    }
    for (int i = 0; i < 4; ++i) c[(l / 16 * 4 + i) * 16 + l % 16] = d[i];
#else
    float d[8] = {};
    const int g = l / 4, q = l % 4 * 2;
    for (int s = 0; s < depth; s += 16) for (int h = 0; h < 2; ++h) {
        auto at = [&](const __half* m, int r, int col) { return *(const unsigned*)&m[r * depth + s + col]; };
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+f"(d[4 * h]), "+f"(d[4 * h + 1]), "+f"(d[4 * h + 2]), "+f"(d[4 * h + 3]) : "r"(at(a, g, q)), "r"(at(a, g + 8, q)), "r"(at(a, g, q + 8)), "r"(at(a, g + 8, q + 8)), "r"(at(b, g + 8 * h, q)), "r"(at(b, g + 8 * h, q + 8)));
    }
    for (int i = 0; i < 8; ++i) c[(g + i / 2 % 2 * 8) * 16 + q + i % 2 + i / 4 * 8] = d[i];
#endif
}
