void gemm(const double* a, const double* b, double* c, int m, int n, int k, float beta) {
  for (int row = 0; row < m; ++row) {
    for (int col = 0; col < n; ++col) {
      double sum = beta * c[row * n + col];
      for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + col];
      c[row * n + col] = sum;
    }
  }
}
