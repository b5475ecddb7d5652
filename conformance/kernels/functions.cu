// The math library and the fast intrinsics, which agree only to within their stated errors.

__global__ void probe(const float* x, float* library, float* fast) {
    const float a = x[threadIdx.x];
    const float exact[] = {
        expf(a),    exp2f(a),    exp10f(a),      expm1f(a),    logf(a),       log1pf(a),
        sinf(a),    cosf(a),     tanhf(a),       atanf(a),     erff(a),       erfcf(a),
        rsqrtf(a),  cbrtf(a),    rcbrtf(a),      sinpif(a),    cospif(a),     erfinvf(a),
        erfcxf(a),  normcdff(a), powf(a, 2.5f),  hypotf(a, 2), rhypotf(a, 2), norm3df(a, 1, 2),
    };
    const float rough[] = {
        __expf(a), __exp10f(a), __logf(a),       __log2f(a),
        __sinf(a), __cosf(a),   __powf(a, 2.5f), __fdividef(3, a),
    };
    for (int row = 0; row < 24; ++row) library[row * blockDim.x + threadIdx.x] = exact[row];
    for (int row = 0; row < 8; ++row) fast[row * blockDim.x + threadIdx.x] = rough[row];
}
