// C = A B + beta C, row-major. A block computes a 32 x 32 tile of C from slices of A and B in
// shared memory, and a thread keeps 4 x 4 of it in registers.
#include <cuda_runtime.h>

constexpr int kTile = 32;
constexpr int kSlice = 16;
constexpr int kPatch = 4;
constexpr int kThreads = (kTile / kPatch) * (kTile / kPatch);

// Zero outside the matrix, so that partial tiles need no code of their own.
__device__ float element(const float* matrix, int row, int col, int rows, int cols) {
  return row < rows && col < cols ? matrix[row * cols + col] : 0.0f;
}

__global__ void __launch_bounds__(kThreads)
    gemm(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int m,
         int n, int k, float beta) {
  __shared__ float a_slice[kSlice][kTile + 1];  // transposed, and padded against bank conflicts
  __shared__ float b_slice[kSlice][kTile];
  const int top = blockIdx.y * kTile;
  const int left = blockIdx.x * kTile;
  const int patch_top = threadIdx.y * kPatch;
  const int patch_left = threadIdx.x * kPatch;
  float sums[kPatch][kPatch] = {};

  for (int start = 0; start < k; start += kSlice) {
    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < kTile * kSlice; i += kThreads) {
      a_slice[i % kSlice][i / kSlice] = element(a, top + i / kSlice, start + i % kSlice, m, k);
      b_slice[i / kTile][i % kTile] = element(b, start + i / kTile, left + i % kTile, k, n);
    }
    __syncthreads();
    for (int step = 0; step < kSlice; ++step) {
      float from_b[kPatch];
#pragma unroll
      for (int j = 0; j < kPatch; ++j) from_b[j] = b_slice[step][patch_left + j];
#pragma unroll
      for (int i = 0; i < kPatch; ++i) {
        const float from_a = a_slice[step][patch_top + i];
#pragma unroll
        for (int j = 0; j < kPatch; ++j) sums[i][j] = fmaf(from_a, from_b[j], sums[i][j]);
      }
    }
    __syncthreads();  // before the next slices overwrite these
  }

#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      const int row = top + patch_top + i;
      const int col = left + patch_left + j;
      if (row < m && col < n) c[row * n + col] = fmaf(beta, c[row * n + col], sums[i][j]);
    }
  }
}
