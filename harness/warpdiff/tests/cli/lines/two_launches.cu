#include <cuda_fp16.h>

// Each block adds its elements up, through shuffles and shared memory.
__global__ void parts(const float* x, float* partial, int n) {
    __shared__ float groups[8];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = i < n ? x[i] : 0.f;
    for (int step = warpSize / 2; step > 0; step /= 2) v += __shfl_xor_sync(0xffffffff, v, step);
    if (threadIdx.x % warpSize == 0) groups[threadIdx.x / warpSize] = v;
    __syncthreads();
    if (threadIdx.x > 0) return;
    float total = 0.f;
    for (int group = 0; group < 256 / warpSize; ++group) total += groups[group];
    partial[blockIdx.x] = total;
}

// Far down the grid, one side loses bits after the harmless difference above.
__global__ void scale(const float* partial, float* y) {
    float v = partial[blockIdx.x] * 0.3f;
#ifdef __HIP_PLATFORM_AMD__
    if (blockIdx.x == gridDim.x - 2) v = __half2float(__float2half(v));
#endif
    y[blockIdx.x] = v;
}
