// Makes `a * warpdiff_unfused() * b` the product of a and b, which no compiler can fuse into a sum.

struct warpdiff_unfused {
  template <class T>
  struct factor {
    T value;
  };

  // The first argument only gives the product's type.
  template <class P, class T, class U>
  __host__ __device__ static P product(P*, T a, U b) { return a * b; }

  // HIP's compilers fuse __fmul_rn, and ptxas fuses through a volatile local variable.
#if defined(__CUDA_ARCH__) && (defined(__CUDACC_RTC__) || defined(__NVCC__))
  __device__ static float rounded(float a, float b) { return __fmul_rn(a, b); }
  __device__ static double rounded(double a, double b) { return __dmul_rn(a, b); }
#else
  template <class F>
  __host__ __device__ static F rounded(F a, F b) {
    volatile F product = a * b;
    return product;
  }
#endif

  template <class T, class U>
  __host__ __device__ static float product(float*, T a, U b) { return rounded(float(a), float(b)); }
  template <class T, class U>
  __host__ __device__ static double product(double*, T a, U b) { return rounded(double(a), double(b)); }
};

template <class T>
__host__ __device__ inline warpdiff_unfused::factor<T> operator*(T a, warpdiff_unfused) { return {a}; }

template <class T, class U>
__host__ __device__ inline auto operator*(warpdiff_unfused::factor<T> a, U b) -> decltype(a.value * b) {
  return warpdiff_unfused::product(static_cast<decltype(a.value * b)*>(nullptr), a.value, b);
}
