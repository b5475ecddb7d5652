// y = W x with block-quantised weights, a warp to a row. A group of 32 weights is 16 bytes of 4-bit
// codes, low half first, and one scale: weight = scale * (code - 8).
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "warp.cuh"

constexpr int kGroup = 32;

__device__ float group_dot(uint4 codes, const float* x) {
  const unsigned words[] = {codes.x, codes.y, codes.z, codes.w};
  float dot = 0.0f;
#pragma unroll
  for (int i = 0; i < kGroup; ++i) {
    const int code = (words[i / 8] >> (4 * (i % 8))) & 0xf;
    dot = fmaf(static_cast<float>(code - 8), x[i], dot);
  }
  return dot;
}

__global__ void gemv_q4(const uint4* __restrict__ codes, const __half* __restrict__ scales,
                        const float* __restrict__ x, float* __restrict__ y, int rows, int groups) {
  const int row = warp_id_in_grid();
  if (row >= rows) return;
  codes += row * groups;
  scales += row * groups;

  float sum = 0.0f;
  for (int group = lane_id(); group < groups; group += warpSize) {
    sum += __half2float(scales[group]) * group_dot(codes[group], x + group * kGroup);
  }
  sum = warp_reduce(sum, Sum{});
  if (lane_id() == 0) y[row] = sum;
}
