// Keeps the elements above a threshold, in their order: count each tile, then scatter.
#include <cuda_runtime.h>

#include "warp.cuh"

__device__ bool is_kept(const float* x, int i, int n, float threshold) {
  return i < n && x[i] > threshold;
}

__global__ void count_tiles(const float* __restrict__ x, int* __restrict__ tile_counts, int n,
                            float threshold) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int count = __syncthreads_count(is_kept(x, i, n, threshold));
  if (threadIdx.x == 0) tile_counts[blockIdx.x] = count;
}

__global__ void scatter(const float* __restrict__ x, const int* __restrict__ tile_counts,
                        float* __restrict__ kept, int* __restrict__ count, int n, float threshold) {
  __shared__ int tile_start;
  __shared__ int warp_counts[kMaxWarps];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const bool keep = is_kept(x, i, n, threshold);

  const LaneMask keepers = warp_ballot(keep);
  if (lane_id() == 0) warp_counts[warp_id()] = __popcll(keepers);
  if (warp_id() == 0) {
    int before = 0;
    for (unsigned t = lane_id(); t < blockIdx.x; t += warpSize) before += tile_counts[t];
    before = warp_reduce(before, Sum{});
    if (lane_id() == 0) tile_start = before;
  }
  __syncthreads();

  int slot = tile_start + rank_among(keepers);
  for (int warp = 0; warp < warp_id(); ++warp) slot += warp_counts[warp];
  if (keep) kept[slot] = x[i];
  if (i == n - 1) *count = slot + keep;
}
