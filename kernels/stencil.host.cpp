static int clamp_index(int i, int size) { return i < 0 ? 0 : i < size ? i : size - 1; }

void stencil(double* grids, const double* weights, int rows, int cols, int sweeps) {
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const double* from = grids + sweep % 2 * rows * cols;
    double* to = grids + (sweep + 1) % 2 * rows * cols;
    for (int cell = 0; cell < rows * cols; ++cell) {
      to[cell] = 0.0;
      for (int tap = 0; tap < 9; ++tap) {
        const int row = clamp_index(cell / cols + tap / 3 - 1, rows);
        const int col = clamp_index(cell % cols + tap % 3 - 1, cols);
        to[cell] += weights[tap] * from[row * cols + col];
      }
    }
  }
}
