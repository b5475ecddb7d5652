// Inclusive prefix sum: scan each tile, scan the tiles' totals, then add those back.
#include <cuda_runtime.h>

#include <cstdint>

#include "warp.cuh"

__device__ uint32_t warp_scan(uint32_t value) {
  for (int distance = 1; distance < warpSize; distance *= 2) {
    const uint32_t below = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_id() >= distance) value += below;
  }
  return value;
}

// `y` may be `x`, and `totals` may be null.
__global__ void scan_tiles(const uint32_t* x, uint32_t* y, uint32_t* totals, int n) {
  extern __shared__ uint32_t warp_totals[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;

  uint32_t value = warp_scan(i < n ? x[i] : 0);
  if (lane_id() == warpSize - 1) warp_totals[warp_id()] = value;
  __syncthreads();
  for (int warp = 0; warp < warp_id(); ++warp) value += warp_totals[warp];

  if (i < n) y[i] = value;
  if (totals != nullptr && threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = value;
}

__global__ void add_offsets(uint32_t* __restrict__ y, const uint32_t* __restrict__ offsets, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += offsets[blockIdx.x];
}
