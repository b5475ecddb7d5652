#include <cmath>

void rms_norm(const double* x, const double* weight, double* y, int rows, int cols, float eps) {
  for (int row = 0; row < rows; ++row, x += cols, y += cols) {
    double squares = 0.0;
    for (int i = 0; i < cols; ++i) squares += x[i] * x[i];
    const double rms = std::sqrt(squares / cols + eps);
    for (int i = 0; i < cols; ++i) y[i] = x[i] / rms * weight[i];
  }
}
