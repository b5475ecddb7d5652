// The inputs of a sweep, for the device and the host alike. settings.h says which.
//
// Values are taken apart with integer operations, which no flag can flush or fold.
#pragma once
#include "settings.h"

#ifndef SWEEP_FUNCTION_KIND
#define SWEEP_FUNCTION_KIND __device__ inline
#endif

namespace warpdiff_sweep {

typedef unsigned long long Bits;
typedef unsigned short Short;

constexpr int kWidth = SWEEP_WIDTH, kFraction = SWEEP_FRACTION;
constexpr Bits kSign = 1ULL << (kWidth - 1), kInfinity = (kSign - 1) >> kFraction << kFraction;
constexpr int kBias = int(kInfinity >> kFraction) / 2;
constexpr Bits kSign64 = 1ULL << 63, kInfinity64 = 0x7ffULL << 52;

template <class To, class From>
SWEEP_FUNCTION_KIND To pun(From from) {
  static_assert(sizeof(To) == sizeof(From), "the function's type is not the one that is swept");
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// 2 to the power n, which must be normal.
SWEEP_FUNCTION_KIND double power_of_two(int n) { return pun<double>(Bits(n + 1023) << 52); }

// The bits of the double that has the same value.
SWEEP_FUNCTION_KIND Bits widened(Bits bits) {
  if (kWidth == 64) return bits;
  const Bits size = bits & (kSign - 1), sign = bits & kSign ? kSign64 : 0;
  if (size >= kInfinity) return sign | kInfinity64 | (size - kInfinity) << (52 - kFraction);
  if (size >> kFraction) return sign | ((size << (52 - kFraction)) + (Bits(1023 - kBias) << 52));
  return sign | pun<Bits>(double(unsigned(size)) * power_of_two(1 - kBias - kFraction));
}

// The bits of a value at or just inside `x`, which is finite and within the type's range.
SWEEP_FUNCTION_KIND Bits narrowed(double x) {
  const Bits bits = pun<Bits>(x), size = bits & ~kSign64, least = Bits(1024 - kBias) << 52;
  if (kWidth == 64) return bits;
  const Bits normal = (size - least + (1ULL << 52)) >> (52 - kFraction);
  return (bits & kSign64 ? kSign : 0) | (size < least ? 0 : normal);
}

// Keys put the bit patterns in order of value.
SWEEP_FUNCTION_KIND Bits from_key(Bits key) { return key & kSign ? key ^ kSign : kSign | (~key & (kSign - 1)); }
SWEEP_FUNCTION_KIND Bits to_key(Bits bits) { return bits & kSign ? ~bits & (kSign - 1) : bits | kSign; }

// SplitMix64's finaliser.
SWEEP_FUNCTION_KIND Bits mixed(Bits n) {
  n = (n + 1) * 0x9e3779b97f4a7c15ULL;
  n = (n ^ n >> 30) * 0xbf58476d1ce4e5b9ULL;
  n = (n ^ n >> 27) * 0x94d049bb133111ebULL;
  return n ^ n >> 31;
}

// One argument of the input with this index. Half of the samples are even over the bit patterns,
// and half over the values, since most patterns are of huge or tiny numbers.
SWEEP_FUNCTION_KIND Bits input(Bits index, int argument) {
  constexpr Bits first = SWEEP_FIRST, last = SWEEP_LAST, span = last - first + 1;
  constexpr Bits divisor = span ? span : 1;
  if (!SWEEP_SAMPLED) {
    return from_key(first + (SWEEP_ARGUMENTS == 1 ? index : argument ? index % divisor : index / divisor));
  }
  const Bits random = mixed(2 * index + argument);
  if (index % 2) return from_key(first + (span ? random % divisor : random));
  const double share = double(random >> 11) * power_of_two(-53);
  const Bits key = to_key(narrowed(SWEEP_LOW * (1 - share) + SWEEP_HIGH * share));
  return from_key(key < first ? first : key > last ? last : key);
}

}  // namespace warpdiff_sweep
