#include <cmath>
#include <cstdint>

void make_frequencies(double* frequencies, int pairs, double base) {
  for (int i = 0; i < pairs; ++i) frequencies[i] = std::pow(base, -static_cast<double>(i) / pairs);
}

void rope(double* x, const int32_t* positions, const double* frequencies, int tokens, int heads,
          int pairs) {
  for (int row = 0; row < tokens * heads; ++row, x += 2 * pairs) {
    for (int i = 0; i < pairs; ++i) {
      // Models are trained with the angle rounded to float, so that is part of the definition.
      const double angle = static_cast<float>(positions[row / heads] * frequencies[i]);
      const double real = x[i];
      const double imaginary = x[i + pairs];
      x[i] = real * std::cos(angle) - imaginary * std::sin(angle);
      x[i + pairs] = real * std::sin(angle) + imaginary * std::cos(angle);
    }
  }
}
