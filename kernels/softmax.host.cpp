#include <algorithm>
#include <cmath>

void softmax(const double* x, double* y, int rows, int cols) {
  for (int row = 0; row < rows; ++row, x += cols, y += cols) {
    const double peak = *std::max_element(x, x + cols);
    double total = 0.0;
    for (int i = 0; i < cols; ++i) total += std::exp(x[i] - peak);
    for (int i = 0; i < cols; ++i) y[i] = std::exp(x[i] - peak) / total;
  }
}
