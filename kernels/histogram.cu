// Adds bytes to a histogram of equal bins. Each block counts in shared memory, then merges.
#include <cuda_runtime.h>

#include <cstdint>

__global__ void histogram(const uint8_t* __restrict__ x, unsigned* counts, int n, int bins) {
  extern __shared__ unsigned block_counts[];
  for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) block_counts[bin] = 0;
  __syncthreads();

  const int stride = gridDim.x * blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
    atomicAdd(&block_counts[x[i] * bins / 256], 1u);
  }
  __syncthreads();

  for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) {
    if (block_counts[bin] != 0) atomicAdd(&counts[bin], block_counts[bin]);
  }
}
