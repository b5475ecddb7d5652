#include <cstdint>

void histogram(const uint8_t* x, uint32_t* counts, int n, int bins) {
  for (int i = 0; i < n; ++i) ++counts[static_cast<int>(x[i] / 256.0 * bins)];
}
