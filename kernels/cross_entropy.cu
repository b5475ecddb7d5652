// Softmax cross-entropy, a block to a row: each row's loss, and the gradient of the mean loss over
// the `counted` rows that have a label. A negative label marks padding.
#include <cuda_runtime.h>

#include <cmath>

#include "warp.cuh"

__global__ void cross_entropy(const float* __restrict__ logits, const int* __restrict__ labels,
                              float* __restrict__ losses, float* __restrict__ grad, int classes,
                              int counted) {
  logits += blockIdx.x * classes;
  grad += blockIdx.x * classes;
  const int label = labels[blockIdx.x];
  if (label < 0) {
    for (int i = threadIdx.x; i < classes; i += blockDim.x) grad[i] = 0.0f;
    if (threadIdx.x == 0) losses[blockIdx.x] = 0.0f;
    return;
  }

  float peak = -INFINITY;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) peak = fmaxf(peak, logits[i]);
  peak = block_reduce(peak, Max{});

  // The label's gradient is p - 1, which cancels as p nears 1. The sum of the others does not.
  float others = 0.0f;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    if (i != label) others += expf(logits[i] - peak);
  }
  others = block_reduce(others, Sum{});
  const float total = others + expf(logits[label] - peak);

  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    grad[i] = (i == label ? -others : expf(logits[i] - peak)) / (total * counted);
  }
  if (threadIdx.x == 0) losses[blockIdx.x] = logf(total) + (peak - logits[label]);
}
