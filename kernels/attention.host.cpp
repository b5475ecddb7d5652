#include <cmath>

// The scores are small enough for exp in double, so no peak is taken out.
void attention(const double* q, const double* k, const double* v, double* out, int heads,
               int queries, int keys, int dim, bool causal) {
  for (int head = 0; head < heads; ++head, k += keys * dim, v += keys * dim) {
    for (int query = 0; query < queries; ++query, q += dim, out += dim) {
      const int last = causal ? keys - (queries - query) : keys - 1;
      double total = 0.0;
      for (int d = 0; d < dim; ++d) out[d] = 0.0;
      for (int key = 0; key <= last; ++key) {
        double dot = 0.0;
        for (int d = 0; d < dim; ++d) dot += q[d] * k[key * dim + d];
        const double weight = std::exp(dot / std::sqrt(dim));
        total += weight;
        for (int d = 0; d < dim; ++d) out[d] += weight * v[key * dim + d];
      }
      for (int d = 0; d < dim; ++d) out[d] /= total;
    }
  }
}
