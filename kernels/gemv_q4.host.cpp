#include <cmath>
#include <cstdint>

constexpr int kGroup = 32;

// Each group's largest weight gets the code 0. `codes` starts as zeros.
void quantize(const double* weights, uint8_t* codes, double* scales, int groups) {
  for (int group = 0; group < groups; ++group, weights += kGroup, codes += kGroup / 2) {
    double largest = 0.0;
    for (int i = 0; i < kGroup; ++i) {
      if (std::fabs(weights[i]) > std::fabs(largest)) largest = weights[i];
    }
    scales[group] = largest / -8.0;
    for (int i = 0; i < kGroup; ++i) {
      const double steps = largest == 0.0 ? 0.0 : std::round(weights[i] / scales[group]);
      codes[i / 2] |= static_cast<int>(std::fmin(steps + 8.0, 15.0)) << (4 * (i % 2));
    }
  }
}

void gemv_q4(const uint8_t* codes, const double* scales, const double* x, double* y, int rows,
             int cols) {
  for (int row = 0; row < rows; ++row) {
    y[row] = 0.0;
    for (int col = 0; col < cols; ++col) {
      const int i = row * cols + col;
      const int code = i % 2 == 0 ? codes[i / 2] % 16 : codes[i / 2] / 16;
      y[row] += scales[i / kGroup] * (code - 8) * x[col];
    }
  }
}
