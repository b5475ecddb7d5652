// Functions with no GPU code, as source and as a library that is built already.
#include <cstddef>

struct Shape {
    int rows;
    float factor;
};

namespace ops {
void twice(const float* x, float* y, size_t n) {
    for (size_t i = 0; i < n; i++) y[i] = 2 * x[i];
}
void twice(const double*, double*, size_t) {}
}  // namespace ops

void shaped(const float* x, float* y, const Shape& shape, double factor) {
    for (int i = 0; i < shape.rows; i++) y[i] = shape.factor * factor * x[i];
}

extern "C" bool select_all(const float* x, float* y, int n) {
    ops::twice(x, y, n);
    return true;
}

#ifdef UNLINKED
void elsewhere(float*, long);
void unlinked(float* y) { elsewhere(y, 1); }
#endif
