// The calls' factors of x are 1, 2, 4, 8 and 16, and 32 of w is added twice.
void sum(const double* x, const double* w, double* y, int n) {
    for (int i = 0; i < n; i++) y[i] += 31 * x[i] + 64 * w[i];
}
