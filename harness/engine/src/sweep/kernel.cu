// Finds the worst error of a function over a run of inputs, and reduces it to one for each block.
#include <string.h>

#include "inputs.h"
#include SWEEP_TYPE_HEADER
#ifdef SWEEP_SOURCE
#include SWEEP_SOURCE
#endif

__device__ inline double warpdiff_reciprocal(double x) { return 1 / x; }
__device__ inline double warpdiff_quotient(double x, double y) { return x / y; }

namespace warpdiff_sweep {

// An error as a double's bits, which order as it does, and its input. Ties go to the greater bits.
struct Worst {
  Bits error, x, y;

  __device__ void take(const Worst& other) {
    const bool later = other.x != x ? other.x > x : other.y > y;
    if (other.error != error ? other.error > error : later) *this = other;
  }
};

__device__ inline Bits apply(Bits x, Bits y) {
  const auto value = [](Bits bits) { return SWEEP_WIDEN(pun<SWEEP_TYPE>(SWEEP_WORD(bits))); };
#if SWEEP_ARGUMENTS == 1
  return pun<SWEEP_WORD>(SWEEP_TYPE(SWEEP_FUNCTION(value(x))));
#else
  return pun<SWEEP_WORD>(SWEEP_TYPE(SWEEP_FUNCTION(value(x), value(y))));
#endif
}

// The distance from `high + low` in its own ULP, or -1 where just one of the two is a NaN. An
// infinity counts as the power of two that follows the largest value.
__device__ inline double error(Bits got, double high, double low) {
  const Bits wide = widened(got), truth = pun<Bits>(high), size = truth & ~kSign64;
  const bool got_nan = (wide & ~kSign64) > kInfinity64, want_nan = size > kInfinity64;
  if (got_nan || want_nan) return got_nan == want_nan ? 0 : -1;
  // A truth just below a power of two has the smaller ULP.
  const bool below = size << 12 == 0 && low != 0 && (low < 0) != (high < 0);
  const int exponent = min(max(int(size >> 52) - 1023 - below, 1 - kBias), kBias);
  const double limit = power_of_two(kFraction + 1), scale = power_of_two(kFraction / 2 - exponent / 2);
  const auto in_ulp = [&](Bits bits) {
    if ((bits & ~kSign64) == kInfinity64) {
      return (bits & kSign64 ? -limit : limit) * power_of_two(min(kBias - exponent, 900));
    }
    return pun<double>(bits) * scale * power_of_two(kFraction - kFraction / 2 - (exponent - exponent / 2));
  };
  const double want = fmin(fmax(in_ulp(truth), -limit), limit);
  return fmin(fabs(in_ulp(wide) - want - in_ulp(pun<Bits>(low))), 1e300);
}

}  // namespace warpdiff_sweep

// `found` has, for each block: the worst error and its input, then how many NaNs are wrong and one's input.
__global__ void warpdiff_sweep_kernel(unsigned long long start, unsigned long long count,
                                      const unsigned long long* given, unsigned long long* found) {
  using namespace warpdiff_sweep;
  Worst worst = {0, input(start, 0), input(start, 1)}, nan = {0, 0, 0};
  Bits nans = 0;
  double bar = 0;
  for (Bits i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
#if SWEEP_HOST_TRUTH
    const Bits x = given[4 * i], y = given[4 * i + 1];
    const double high = pun<double>(given[4 * i + 2]), low = pun<double>(given[4 * i + 3]);
#elif SWEEP_ARGUMENTS == 1
    const Bits x = input(start + i, 0), y = 0;
    const double high = SWEEP_TRUTH(pun<double>(widened(x))), low = 0;
#else
    const Bits x = input(start + i, 0), y = input(start + i, 1);
    const double high = SWEEP_TRUTH(pun<double>(widened(x)), pun<double>(widened(y))), low = 0;
#endif
    const Bits got = apply(x, y);
    // Most inputs are clearly not the worst, which a few operations show where the truth is in range.
    const Bits binade = pun<Bits>(high) & kInfinity64, apart = pun<Bits>(pun<double>(widened(got)) - high) & ~kSign64;
    if (kWidth < 64 && binade <= Bits(1023 + kBias) << 52 && apart < pun<Bits>(pun<double>(binade) * bar)) continue;
    const double distance = error(got, high, low);
    if (distance < 0) {
      nan.take({1, x, y});
      ++nans;
    } else {
      worst.take({pun<Bits>(distance), x, y});
      bar = pun<double>(worst.error) * power_of_two(-kFraction);
    }
  }

  __shared__ Worst worsts[SWEEP_BLOCK], wrong[SWEEP_BLOCK];
  __shared__ Bits counts[SWEEP_BLOCK];
  worsts[threadIdx.x] = worst, wrong[threadIdx.x] = nan, counts[threadIdx.x] = nans;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int other = 1; other < SWEEP_BLOCK; ++other) {
    worst.take(worsts[other]), nan.take(wrong[other]), nans += counts[other];
  }
  const Bits row[] = {worst.error, worst.x, worst.y, nans, nan.x, nan.y};
  for (int column = 0; column < 6; ++column) found[6 * blockIdx.x + column] = row[column];
}
