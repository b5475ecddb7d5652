// Lists the indices of the elements that are not zero. Each warp claims its slots with one atomic,
// so the order of the list changes from run to run.
#include <cuda_runtime.h>

#include "warp.cuh"

__global__ void nonzero(const float* __restrict__ x, int* __restrict__ indices, int* count, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const bool keep = i < n && x[i] != 0.0f;
  const LaneMask keepers = warp_ballot(keep);
  if (keepers == 0) return;

  const int leader = __ffsll(static_cast<long long>(keepers)) - 1;
  int start = 0;
  if (lane_id() == leader) start = atomicAdd(count, static_cast<int>(__popcll(keepers)));
  start = __shfl_sync(kAllLanes, start, leader);
  if (keep) indices[start + rank_among(keepers)] = i;
}
