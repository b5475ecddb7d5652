// y = W x in signed bytes with 32-bit sums, a warp to a row, on each vendor's dot instruction.
#include <cuda_runtime.h>

#include <cstdint>

#include "warp.cuh"

// `sum` plus the dot product of the four signed bytes in `a` and in `b`.
__device__ int dot4(int a, int b, int sum) {
#if defined(__WARPDIFF_CPU__)
  for (int shift = 0; shift < 32; shift += 8) {
    sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
  }
  return sum;
#elif defined(__GFX11__) || defined(__GFX12__)
  // From RDNA 3 on, one instruction takes each operand's signedness as a flag.
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, /*clamp=*/false);
#elif defined(__AMDGCN__)
  return __builtin_amdgcn_sdot4(a, b, sum, /*clamp=*/false);
#else
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#endif
}

// `w` and `x` hold four bytes in each word.
__global__ void gemv_int8(const int* __restrict__ w, const int* __restrict__ x, int* __restrict__ y,
                          int rows, int words) {
  const int row = warp_id_in_grid();
  if (row >= rows) return;

  int sum = 0;
  for (int i = lane_id(); i < words; i += warpSize) sum = dot4(w[row * words + i], x[i], sum);
  sum = warp_reduce(sum, Sum{});
  if (lane_id() == 0) y[row] = sum;
}
