#include "hip/hip_runtime.h"
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>
#include <hipblas/hipblas.h>

__global__ void kernel(const float* x, float* y, int n) {
    const int i = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
    const __hip_bfloat16 two = __float2bfloat16(__popcll(__ballot(1)) * 2.0f / warpSize);
    const float theirs = (i ^ 1) < n ? x[i ^ 1] : HIP_INF_F;
    const float mine = __shfl_xor(theirs, 1);
    if (__all(n > 0) && i < n) y[i] = __bfloat162float(two) * mine;
}

void launch(hipStream_t stream, const float* x, float* y, int n) {
    hipLaunchKernelGGL(kernel, dim3(1), dim3(128), 0, stream, x, y, n);
}
