// Softmax of each row, a block to a row.
#include <cuda_runtime.h>

#include <cmath>

#include "warp.cuh"

__global__ void softmax(const float* __restrict__ x, float* __restrict__ y, int cols) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;

  float peak = -INFINITY;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) peak = fmaxf(peak, x[i]);
  peak = block_reduce(peak, Max{});

  float total = 0.0f;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) {
    const float weight = expf(x[i] - peak);
    y[i] = weight;
    total += weight;
  }
  total = block_reduce(total, Sum{});

  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[i] /= total;
}
