// The oracle: what the kernel should compute, in double. `record` checks the kernel against it.
void dot(const double* a, const double* b, double* result, int rows, int cols) {
    for (int row = 0; row < rows; ++row) {
        result[row] = 0;
        for (int i = 0; i < cols; ++i) result[row] += a[row * cols + i] * b[row * cols + i];
    }
}
