// Quantises each row to FP8 (E4M3) with a scale of its own, a block to a row: x is about q * scale.
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include "warp.cuh"

constexpr float kLargestFp8 = 448.0f;
constexpr float kLeastPeak = 1e-12f;  // so that a row of zeros has a scale

__global__ void quantize_fp8(const float* __restrict__ x, __nv_fp8_e4m3* __restrict__ q,
                             float* __restrict__ scales, int cols) {
  x += blockIdx.x * cols;
  q += blockIdx.x * cols;

  float peak = kLeastPeak;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) peak = fmaxf(peak, fabsf(x[i]));
  peak = block_reduce(peak, Max{});

  const float gain = kLargestFp8 / peak;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) q[i] = __nv_fp8_e4m3(x[i] * gain);
  if (threadIdx.x == 0) scales[blockIdx.x] = peak / kLargestFp8;
}
