// Makes `a * warpdiff_unfused() * b` the product of a and b, which no compiler can fuse into a sum.

struct warpdiff_unfused {};

template <class T>
struct warpdiff_factor {
  T value;
};

template <class T>
__host__ __device__ inline T warpdiff_rounded(T product) { return product; }
__host__ __device__ inline float warpdiff_rounded(volatile float product) { return product; }
__host__ __device__ inline double warpdiff_rounded(volatile double product) { return product; }

template <class T>
__host__ __device__ inline warpdiff_factor<T> operator*(T a, warpdiff_unfused) { return {a}; }

template <class T, class U>
__host__ __device__ inline auto operator*(warpdiff_factor<T> a, U b) -> decltype(a.value * b) {
  return warpdiff_rounded(a.value * b);
}
