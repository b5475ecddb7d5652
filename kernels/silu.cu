// SiLU, x / (1 + exp(-x)), computed in float for any storage type.
#include <cuda_runtime.h>

#include "storage.cuh"

template <typename T>
__device__ T silu_of(T stored) {
  const float x = widen(stored);
  const float e = expf(-fabsf(x));  // at most 1, so it never overflows
  return narrow<T>((x < 0.0f ? x * e : x) / (1.0f + e));
}

// A thread takes one pack, or what is left of the last.
template <typename T>
__global__ void silu(const T* __restrict__ x, T* __restrict__ y, int n) {
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * Pack<T>::kSize;
  if (first + Pack<T>::kSize <= n) {
    Pack<T> pack = *reinterpret_cast<const Pack<T>*>(x + first);
    for (T& element : pack.at) element = silu_of(element);
    *reinterpret_cast<Pack<T>*>(y + first) = pack;
  } else {
    for (int i = first; i < n; ++i) y[i] = silu_of(x[i]);
  }
}
