void transpose(const double* x, double* y, int rows, int cols) {
  for (int row = 0; row < rows; ++row) {
    for (int col = 0; col < cols; ++col) y[col * rows + row] = x[row * cols + col];
  }
}
