#define EACH(i) _Pragma("unroll") for (int i = 0; i < 4; ++i)
#define STEP(x) do { if (x) --x; } while (0)
template <class T> struct S { __device__ S() : a{1} { a++; } T a; };
__global__ void k(int* y) {
#ifdef A
  if (*y) {
#else
  while (*y) [[likely]] {
#endif
    EACH(i) STEP(y[i]);
  }
#pragma unroll
  do switch (*y) { case 1: break; default: [&] { *y = 1; }(); } while (0);
}
