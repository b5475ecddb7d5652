// Layer normalisation, a block to a row. It saves the statistics that a backward pass needs.
#include <cuda_runtime.h>

#include "warp.cuh"

__global__ void layer_norm(const float* __restrict__ x, const float* __restrict__ gamma,
                           const float* __restrict__ beta, float* __restrict__ y,
                           float* __restrict__ means, float* __restrict__ rstds, int cols,
                           float eps) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;

  // Measured from one of its own elements, a row's errors follow its spread and not its mean.
  const float pivot = x[0];
  float sum = 0.0f;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += x[i] - pivot;
  const float offset = block_reduce(sum, Sum{}) / cols;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) {
    const float centred = (x[i] - pivot) - offset;
    squares += centred * centred;
  }
  const float variance = block_reduce(squares, Sum{}) / cols;
  const float rstd = rsqrtf(variance + eps);

  for (int i = threadIdx.x; i < cols; i += blockDim.x) {
    y[i] = ((x[i] - pivot) - offset) * rstd * gamma[i] + beta[i];
  }
  if (threadIdx.x == 0) {
    means[blockIdx.x] = pivot + offset;
    rstds[blockIdx.x] = rstd;
  }
}
