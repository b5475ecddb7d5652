// Collectives that hold at any warp width. Blocks are one-dimensional and a whole number of warps,
// and every thread of the warp (or block) must make the call.
#pragma once

#include <cuda_runtime.h>

constexpr unsigned kAllLanes = 0xffffffffu;  // HIP's forms take no mask, and span the whole wave
constexpr int kMaxWarps = 32;                // 1,024 threads in the narrowest warps

// One bit a lane. `unsigned` would lose the upper half of a 64-lane wave.
using LaneMask = unsigned long long;

__device__ inline int lane_id() { return threadIdx.x % warpSize; }
__device__ inline int warp_id() { return threadIdx.x / warpSize; }
__device__ inline int warps_per_block() { return blockDim.x / warpSize; }
__device__ inline int warp_id_in_grid() { return blockIdx.x * warps_per_block() + warp_id(); }

__device__ inline LaneMask warp_ballot(bool vote) { return __ballot_sync(kAllLanes, vote); }

// How many of the lanes below this one are in `lanes`.
__device__ inline int rank_among(LaneMask lanes) {
  return __popcll(lanes & ((LaneMask{1} << lane_id()) - 1));
}

struct Sum {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Every lane gets the result.
template <typename T, typename Op>
__device__ T warp_reduce(T value, Op op) {
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    value = op(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// Every thread gets the result.
template <typename T, typename Op>
__device__ T block_reduce(T value, Op op) {
  __shared__ T partial[kMaxWarps];
  value = warp_reduce(value, op);
  if (lane_id() == 0) partial[warp_id()] = value;
  __syncthreads();
  value = partial[0];
  for (int warp = 1; warp < warps_per_block(); ++warp) value = op(value, partial[warp]);
  __syncthreads();  // the next call writes `partial` again
  return value;
}
