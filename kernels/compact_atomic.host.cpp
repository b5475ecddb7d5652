#include <algorithm>
#include <cstdint>

void nonzero(const double* x, int32_t* indices, int32_t* count, int n) {
  for (int i = 0; i < n; ++i) {
    if (x[i] != 0.0) indices[(*count)++] = i;
  }
}

// The count comes from the kernel under test, so it may be anything.
void sort_indices(int32_t* indices, const int32_t* count, int n) {
  std::sort(indices, indices + std::min(std::max(*count, 0), n));
}
