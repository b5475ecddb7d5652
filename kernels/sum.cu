// The sum of an array. Tiles of 32 threads fix the order of summation, whatever the warp's width.
#include <cooperative_groups.h>
#include <cuda_runtime.h>

namespace cg = cooperative_groups;

constexpr int kBlock = 256;
constexpr int kTile = 32;

// The tile's first thread gets the result.
__device__ float tile_sum(const cg::thread_block_tile<kTile>& tile, float value) {
  for (int distance = kTile / 2; distance > 0; distance /= 2) {
    value += tile.shfl_down(value, distance);
  }
  return value;
}

// Writes one sum for each block.
__global__ void __launch_bounds__(kBlock)
    sum(const float* __restrict__ x, float* __restrict__ sums, int n) {
  __shared__ float partial[kBlock / kTile];
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<kTile> tile = cg::tiled_partition<kTile>(block);
  const int rank = block.thread_rank();
  const int thread = blockIdx.x * kBlock + rank;

  float total = 0.0f;
  const int quads = n / 4;
  for (int i = thread; i < quads; i += gridDim.x * kBlock) {
    const float4 quad = reinterpret_cast<const float4*>(x)[i];
    total += (quad.x + quad.y) + (quad.z + quad.w);
  }
  if (4 * quads + thread < n) total += x[4 * quads + thread];

  total = tile_sum(tile, total);
  if (tile.thread_rank() == 0) partial[rank / kTile] = total;
  block.sync();
  if (rank < kTile) {
    total = tile_sum(tile, rank < kBlock / kTile ? partial[rank] : 0.0f);
    if (rank == 0) sums[blockIdx.x] = total;
  }
}
