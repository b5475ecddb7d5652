#include <cmath>

void silu(const double* x, double* y, int n) {
  for (int i = 0; i < n; ++i) y[i] = x[i] / (1.0 + std::exp(-x[i]));
}
