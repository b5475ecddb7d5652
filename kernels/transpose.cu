// Matrix transpose through shared memory, so that both the reads and the writes coalesce.
#include <cuda_runtime.h>

constexpr int kTile = 32;

__global__ void transpose(const float* __restrict__ x, float* __restrict__ y, int rows, int cols) {
  __shared__ float tile[kTile][kTile + 1];  // the padding spreads a column over the banks
  const int top = blockIdx.y * kTile;
  const int left = blockIdx.x * kTile;
  const int across = threadIdx.x;

  for (int down = threadIdx.y; down < kTile; down += blockDim.y) {
    if (top + down < rows && left + across < cols) {
      tile[down][across] = x[(top + down) * cols + left + across];
    }
  }
  __syncthreads();
  for (int down = threadIdx.y; down < kTile; down += blockDim.y) {
    if (left + down < cols && top + across < rows) {
      y[(left + down) * rows + top + across] = tile[across][down];
    }
  }
}
