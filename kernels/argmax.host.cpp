#include <cmath>
#include <cstdint>

void argmax(const double* x, double* values, int32_t* columns, int rows, int cols) {
  for (int row = 0; row < rows; ++row, x += cols) {
    int best = 0;
    for (int column = 1; column < cols && !std::isnan(x[best]); ++column) {
      if (std::isnan(x[column]) || x[column] > x[best]) best = column;
    }
    values[row] = x[best];
    columns[row] = best;
  }
}
