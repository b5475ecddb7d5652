#include <cmath>

void layer_norm(const double* x, const double* gamma, const double* beta, double* y, double* means,
                double* rstds, int rows, int cols, float eps) {
  for (int row = 0; row < rows; ++row, x += cols, y += cols) {
    double sum = 0.0;
    for (int i = 0; i < cols; ++i) sum += x[i];
    const double mean = sum / cols;
    double squares = 0.0;
    for (int i = 0; i < cols; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double rstd = 1.0 / std::sqrt(squares / cols + eps);
    for (int i = 0; i < cols; ++i) y[i] = (x[i] - mean) * rstd * gamma[i] + beta[i];
    means[row] = mean;
    rstds[row] = rstd;
  }
}
