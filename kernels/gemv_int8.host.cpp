#include <cstdint>

void gemv_int8(const int8_t* w, const int8_t* x, int32_t* y, int rows, int cols) {
  for (int row = 0; row < rows; ++row) {
    y[row] = 0;
    for (int col = 0; col < cols; ++col) y[row] += w[row * cols + col] * x[col];
  }
}
