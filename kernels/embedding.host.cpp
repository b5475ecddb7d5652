#include <cstdint>

void embedding(const double* table, const int64_t* ids, double* out, int tokens, int dim) {
  for (int token = 0; token < tokens; ++token) {
    for (int d = 0; d < dim; ++d) out[token * dim + d] = table[ids[token] * dim + d];
  }
}
