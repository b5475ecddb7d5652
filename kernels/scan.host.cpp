#include <cstdint>

void scan(const uint32_t* x, uint32_t* y, int n) {
  uint32_t total = 0;
  for (int i = 0; i < n; ++i) y[i] = total += x[i];
}
