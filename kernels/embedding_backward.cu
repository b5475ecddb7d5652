// Adds each token's gradient to its row of the table's, a block to a token. Tokens can share a row.
#include <cuda_runtime.h>

#include <cstdint>

__global__ void embedding_backward(const float* __restrict__ grad_out,
                                   const int64_t* __restrict__ ids, float* grad_table, int dim,
                                   int64_t padding_id) {
  const int token = blockIdx.x;
  const int64_t id = ids[token];
  if (id == padding_id) return;
  for (int d = threadIdx.x; d < dim; d += blockDim.x) {
    atomicAdd(&grad_table[id * dim + d], grad_out[token * dim + d]);
  }
}
