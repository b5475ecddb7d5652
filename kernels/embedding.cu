// Embedding lookup: copies each token's row of the table, 16 bytes a thread.
#include <cuda_runtime.h>

#include <cstdint>

#include "storage.cuh"

template <typename T>
__global__ void embedding(const Pack<T>* __restrict__ table, const int64_t* __restrict__ ids,
                          Pack<T>* __restrict__ out, int tokens, int dim) {
  const int packs = dim / Pack<T>::kSize;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < tokens * packs) out[i] = table[ids[i / packs] * packs + i % packs];
}
