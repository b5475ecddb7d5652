#include <cmath>
#include <cstdint>

// Turns every fourth row into padding, and counts the rest.
void pad_labels(int32_t* labels, int rows, int32_t* counted) {
  for (int row = 3; row < rows; row += 4) labels[row] = -100;
  *counted = rows - rows / 4;
}

// The logits are small enough for exp in double, so no peak is taken out.
void cross_entropy(const double* logits, const int32_t* labels, double* losses, double* grad,
                   int rows, int classes, int counted) {
  for (int row = 0; row < rows; ++row, logits += classes, grad += classes) {
    const int label = labels[row];
    double total = 0.0;
    for (int i = 0; i < classes; ++i) total += std::exp(logits[i]);
    losses[row] = label < 0 ? 0.0 : std::log(total) - logits[label];
    for (int i = 0; i < classes; ++i) {
      grad[i] = label < 0 ? 0.0 : (std::exp(logits[i]) / total - (i == label)) / counted;
    }
  }
}
