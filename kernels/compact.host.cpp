#include <cstdint>

void compact(const double* x, double* kept, int32_t* count, int n, float threshold) {
  *count = 0;
  for (int i = 0; i < n; ++i) {
    if (x[i] > threshold) kept[(*count)++] = x[i];
  }
}
