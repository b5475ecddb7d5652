#include <cmath>

// The spec's hyperparameters, as the floats that the kernel gets.
constexpr double kRate = 0.01f;
constexpr double kBeta1 = 0.9f;
constexpr double kBeta2 = 0.999f;
constexpr double kEps = 1e-8f;
constexpr double kDecay = 0.1f;

void adamw(double* weights, double* m, double* v, const double* grad, int n, int first, int steps) {
  for (int step = first; step < first + steps; ++step, grad += n) {
    for (int i = 0; i < n; ++i) {
      m[i] = kBeta1 * m[i] + (1.0 - kBeta1) * grad[i];
      v[i] = kBeta2 * v[i] + (1.0 - kBeta2) * grad[i] * grad[i];
      const double m_hat = m[i] / (1.0 - std::pow(kBeta1, step));
      const double v_hat = v[i] / (1.0 - std::pow(kBeta2, step));
      weights[i] *= 1.0 - kRate * kDecay;
      weights[i] -= kRate * m_hat / (std::sqrt(v_hat) + kEps);
    }
  }
}
