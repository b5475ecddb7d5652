// Control flow and the address spaces: calls, recursion, pointers to functions, arrays indexed at
// run time, generic pointers, variables, barriers and atomics.
#include <cuda_fp16.h>

__constant__ int taps[4] = {3, 5, 7, 11};
__device__ int bias = 40;

__device__ __noinline__ int steps(unsigned n) { return n < 2 ? 0 : 1 + 2 * steps(n / 3); }
__device__ __noinline__ int twice(const int* from) { return 2 * *from; }
__device__ __noinline__ int negated(const int* from) { return -*from; }
__device__ int (*functions[2])(const int*) = {twice, negated};

struct Padded {
  char tag;
  short parts[3];
  double weight;
};

__global__ void programs(const int* x, int* y, unsigned long long* totals, Padded given) {
  extern __shared__ int ring[];
  __shared__ unsigned counters[4];
  __shared__ unsigned char bytes[96];
  const int t = threadIdx.x + 8 * (threadIdx.y + 4 * threadIdx.z);
  const int i = (blockIdx.x + gridDim.x * blockIdx.y) * 96 + t, value = x[i];
  y += 7 * i;

  int small[8], large[50];
  for (int k = 0; k < 8; ++k) small[k] = value * k;
  for (int k = 0; k < 50; ++k) large[k] = value ^ k;
  small[value % 8] = large[value % 50];
  *y++ = small[value / 8 % 8] + small[blockIdx.x];

  ring[t] = value;
  bytes[t] = value;
  if (t < 4) counters[t] = 0;
  __syncthreads();
  const int* anywhere = t % 3 == 0 ? &ring[95 - t] : t % 3 == 1 ? &large[t % 50] : &x[t];
  *y++ = functions[value & 1](anywhere) + bytes[(t + 37) % 96];
  *y++ = steps(value % 81) + taps[t % 4] + bias;

  int sum = 0;
  for (int k = 0; k < value % 13; ++k) {
    if (k == t % 7) continue;
    switch (k % 4) {
      case 0: sum += k; break;
      case 1: sum ^= value; break;
      default: sum -= 3;
    }
    if (sum > 900) break;
  }
  *y++ = sum;
  Padded copy = given;
  copy.parts[t % 3] += copy.tag;
  *y++ = copy.parts[value % 3] + int(copy.weight);

  atomicAdd(&counters[0], value);
  atomicMax(&counters[1], unsigned(value));
  atomicXor(&counters[2], value);
  atomicInc(&counters[3], 10);
  atomicAdd(&totals[0], (unsigned long long)value << 30);
  atomicMax(&totals[1], (unsigned long long)value << 33);
  for (unsigned long long seen = 0, old; (old = atomicCAS(&totals[2], seen, seen + 1)) != seen;) {
    seen = old;
  }
  __syncthreads();
  *y++ = counters[t % 4];
  *y++ = __shfl_xor_sync(~0u, value, 5, 8) + __shfl_up_sync(~0u, value, 3, 16);
}

// AMD has no atomic of this size, and swaps the whole word, even one that the buffer ends in.
__global__ void count(__half* counts) { atomicAdd(&counts[threadIdx.x % 3], __float2half(1)); }
