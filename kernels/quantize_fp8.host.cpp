#include <cmath>

void quantize_fp8(const double* x, double* q, double* scales, int rows, int cols) {
  for (int row = 0; row < rows; ++row, x += cols, q += cols) {
    double peak = 1e-12f;
    for (int i = 0; i < cols; ++i) peak = std::fmax(peak, std::fabs(x[i]));
    scales[row] = peak / 448.0;
    for (int i = 0; i < cols; ++i) q[i] = x[i] / scales[row];
  }
}
