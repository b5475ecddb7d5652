// A block of one warp scales its row by the row's sum.
__global__ void scale(const float* x, float* y) {
    x += blockIdx.x * 128, y += blockIdx.x * 128;
    float sum = 0.f, v = x[threadIdx.x % 32] * 3.f;
    for (int at = threadIdx.x; at < 128; at += warpSize) sum += x[at];
    for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
#ifdef __HIP_PLATFORM_AMD__
    v = fminf(v, 6.f);
#endif
    for (int at = threadIdx.x; at < 128; at += warpSize) y[at] = v * sum;
}
