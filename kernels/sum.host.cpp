void sum(const double* x, double* total, int n) {
  *total = 0.0;
  for (int i = 0; i < n; ++i) *total += x[i];
}
