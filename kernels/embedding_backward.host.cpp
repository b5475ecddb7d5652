#include <cstdint>

void embedding_backward(const double* grad_out, const int64_t* ids, double* grad_table, int tokens,
                        int dim, int64_t padding_id) {
  for (int token = 0; token < tokens; ++token) {
    if (ids[token] == padding_id) continue;
    for (int d = 0; d < dim; ++d) grad_table[ids[token] * dim + d] += grad_out[token * dim + d];
  }
}
