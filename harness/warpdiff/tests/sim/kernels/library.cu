// Every function of the math library, in each precision. The host computes each in double.
#define UNARY(F) \
  F(acos) F(asin) F(asinh) F(atan) F(atanh) F(cbrt) F(ceil) F(cos) F(cosh) F(cospi) \
  F(cyl_bessel_i0) F(cyl_bessel_i1) F(erf) F(erfc) F(erfcinv) F(erfcx) F(erfinv) F(exp) F(exp10) \
  F(exp2) F(expm1) F(fabs) F(floor) F(j0) F(j1) F(lgamma) F(log) F(log10) F(log1p) F(log2) F(logb) \
  F(nearbyint) F(normcdf) F(normcdfinv) F(rcbrt) F(rint) F(round) F(rsqrt) F(sin) F(sinh) F(sinpi) \
  F(sqrt) F(tan) F(tanh) F(tgamma) F(trunc) F(y0) F(y1) F(acosh) F(ilogb) F(llrint) F(llround) \
  F(lrint) F(lround)
#define BINARY(F) \
  F(atan2) F(copysign) F(fdim) F(fmax) F(fmin) F(fmod) F(hypot) F(pow) F(remainder) F(rhypot)

// Calls the function of `Real`'s own precision.
#define NAME(name) pick<Real>([](auto... given) { return name##f(given...); }, \
                              [](auto... given) { return name(given...); })

template <class Real, class Single, class Double>
__device__ auto pick(Single single, Double twofold) {
  if constexpr (sizeof(Real) == 4) return single; else return twofold;
}

template <class T>
__global__ void library(const T* x, T* out) {
#ifdef __HIPCC_RTC__
  using Real = T;
#else
  using Real = double;
#endif
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  // Half of the arguments are under 1, and a few are far out.
  const Real a = x[2 * i] * (i % 2 ? 1 : 0x1p-4f), b = x[2 * i + 1];
  const Real far = ldexp(b, int(i * 7 % (sizeof(T) == 4 ? 120 : 1015)));
  Real first, second;
  int whole;
  out += 84 * i;
#define ONE(name) *out++ = NAME(name)(a);
#define TWO(name) *out++ = NAME(name)(a, b);
  UNARY(ONE)
  BINARY(TWO)
  NAME(sincos)(far, &first, &second);
  *out++ = first;
  *out++ = second;
  NAME(sincospi)(a, &first, &second);
  *out++ = first;
  *out++ = second;
  *out++ = NAME(tan)(far);
  *out++ = NAME(modf)(a, &first);
  *out++ = first;
  *out++ = NAME(frexp)(far, &whole);
  *out++ = whole;
  *out++ = NAME(remquo)(a, b, &whole);
  *out++ = whole % 8;
  *out++ = NAME(scalbn)(a, i % 20);
  *out++ = NAME(nextafter)(a, b);
  *out++ = NAME(norm3d)(a, b, 2);
  *out++ = NAME(rnorm3d)(a, b, 2);
  *out++ = NAME(norm4d)(a, b, 2, 3);
  *out++ = NAME(rnorm4d)(a, b, 2, 3);
  *out++ = NAME(jn)(2, Real(T(fabs(b) + 3)));
  *out++ = NAME(yn)(2, Real(T(fabs(b) + 3)));
  *out++ = NAME(fma)(a, b, 1);
}
