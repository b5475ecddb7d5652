// One sweep of a 3 x 3 stencil in double. The grid's edge is repeated outwards.
#include <cuda_runtime.h>

constexpr int kTile = 16;
constexpr int kSpan = kTile + 2;  // with the halo

__constant__ double weights[3][3];

__device__ int clamp_index(int i, int size) { return min(max(i, 0), size - 1); }

__global__ void stencil(const double* __restrict__ from, double* __restrict__ to, int rows,
                        int cols) {
  __shared__ double tile[kSpan][kSpan];
  const int top = blockIdx.y * kTile;
  const int left = blockIdx.x * kTile;
  for (int i = threadIdx.y * kTile + threadIdx.x; i < kSpan * kSpan; i += kTile * kTile) {
    const int row = clamp_index(top + i / kSpan - 1, rows);
    const int col = clamp_index(left + i % kSpan - 1, cols);
    tile[i / kSpan][i % kSpan] = from[row * cols + col];
  }
  __syncthreads();

  const int row = top + threadIdx.y;
  const int col = left + threadIdx.x;
  if (row >= rows || col >= cols) return;
  double sum = 0.0;
  for (int dy = 0; dy < 3; ++dy) {
    const double* neighbours = &tile[threadIdx.y + dy][threadIdx.x];
    for (int dx = 0; dx < 3; ++dx) sum += weights[dy][dx] * neighbours[dx];
  }
  to[row * cols + col] = sum;
}
