#pragma once

#define UNROLL _Pragma("unroll")

#define LIMIT(v)               \
  do {                         \
    if (v > 100) /* both */    \
      v = 100;   /* never */   \
  } while (0)

// Only the compiler and the host run this.
constexpr __host__ __device__ int cdiv(int a, int b) { return (a + b - 1) / b; }

inline int blocks(int n) { return cdiv(n, 64); }

template <bool Halves>
__device__ __forceinline__ float scaled(float v) {
  if constexpr (Halves) {  // both
    return v / 2;  // both
  } else {
    return v * 8;  // never
  }
}
