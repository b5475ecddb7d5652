// Each integer type through each operator: on values that differ by lane, and on values that the
// whole wave shares, which go to the scalar unit.
using Wide = unsigned long long;

template <class T>
__device__ Wide* operators(T a, T b, T c, Wide* out) {
  constexpr int bits = 8 * sizeof(T);
  const T divisor = b == 0 || b == T(-1) ? T(7) : b;
  const int by = unsigned(b) % bits;
  *out++ = T(Wide(a) + Wide(b)) ^ T(Wide(c) - Wide(a));
  *out++ = T(Wide(a) * Wide(b) + Wide(c));
  *out++ = T(a / divisor);
  *out++ = T(a % divisor);
  *out++ = T(a / 10) ^ T(c % 7);
  *out++ = T(a >> by) ^ T(Wide(c) << by);
  *out++ = T(~(a ^ b)) ^ T((a & ~c) | (b & c));
  *out++ = a < b ? (b < c ? b : a < c ? c : a) : (a < c ? a : b < c ? c : b);
  *out++ = (a == b) + 2 * (a <= c) + 4 * (b > c) + 8 * (a != T(5));
  *out++ = __float_as_uint(float(a)) ^ __double_as_longlong(double(b));
  return out;
}

__device__ Wide* intrinsics(Wide a, Wide b, Wide c, Wide* out) {
  *out++ = __popcll(a) + 100 * __clzll(b >> c % 64) + 10000 * __ffsll((long long)(c << a % 64));
  *out++ = __brevll(a) ^ __brev(b) ^ __clz(int(unsigned(c) >> b % 32));
  *out++ = __umul64hi(a, b) ^ __mul64hi(b, c);
  *out++ = __umulhi(a, b) ^ __mulhi(b, c);
  *out++ = unsigned(__mul24(a, b) ^ __umul24(b, c));
  *out++ = __usad(a, b, c) ^ __byte_perm(a, b, c & 0x7777);
  *out++ = __funnelshift_l(a, b, c) ^ __funnelshift_r(b, c, a);
  *out++ = __dp4a(int(a), int(b), int(c) >> 1) ^ __dp4a(unsigned(b), unsigned(c), unsigned(a));
  *out++ = (unsigned(a) >> 5 & 0x7ff) + (int(unsigned(b) << 9) >> 20);
  *out++ = unsigned(a) > ~unsigned(b) ? ~0u : unsigned(a) + unsigned(b);
  return out;
}

__device__ void all(const Wide* x, Wide* out) {
  const Wide a = x[0], b = x[1] >> x[2] % 64, c = x[2];
  out = operators<signed char>(a, b, c, out);
  out = operators<unsigned char>(a, b, c, out);
  out = operators<short>(a, b, c, out);
  out = operators<unsigned short>(a, b, c, out);
  out = operators<int>(a, b, c, out);
  out = operators<unsigned>(a, b, c, out);
  out = operators<long long>(a, b, c, out);
  out = operators<Wide>(a, b, c, out);
  intrinsics(a, b, c, out);
}

__global__ void __launch_bounds__(100)
    integers(const Wide* __restrict__ x, Wide* __restrict__ lanes, Wide* __restrict__ waves) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  all(x + 3 * i, lanes + 90 * i);
  if (threadIdx.x == 0) all(x + 3 * blockIdx.x, waves + 90 * blockIdx.x);
}
