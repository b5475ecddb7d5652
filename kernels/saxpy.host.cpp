void saxpy(int n, float a, const double* x, double* y) {
  for (int i = 0; i < n; ++i) y[i] += a * x[i];
}
