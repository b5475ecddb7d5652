// The inputs of an f64 sweep and their true values, in the host's long double.
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

#define SWEEP_FUNCTION_KIND inline
#include "inputs.h"

static_assert(LDBL_MANT_DIG >= 64, "this host's long double is too short to judge a double");

typedef long double Long;
inline Long rsqrtl(Long x) { return 1 / sqrtl(x); }
inline Long rcbrtl(Long x) { return 1 / cbrtl(x); }
inline Long rhypotl(Long x, Long y) { return 1 / hypotl(x, y); }
inline Long normcdfl(Long x) { return erfcl(-x / sqrtl(2)) / 2; }
inline Long warpdiff_reciprocall(Long x) { return 1 / x; }
inline Long warpdiff_quotientl(Long x, Long y) { return x / y; }

#define SWEEP_JOIN(name) name##l
#define SWEEP_LONG(name) SWEEP_JOIN(name)

// Each row of `given` gets two arguments, and the truth as the sum of two doubles.
void give(uint64_t start, uint64_t count, uint64_t* given) {
  using namespace warpdiff_sweep;
  for (uint64_t i = 0; i < count; ++i, given += 4) {
    given[0] = input(start + i, 0);
#if SWEEP_ARGUMENTS == 1
    const Long truth = SWEEP_LONG(SWEEP_TRUTH)(pun<double>(given[0]));
#else
    given[1] = input(start + i, 1);
    const Long truth = SWEEP_LONG(SWEEP_TRUTH)(pun<double>(given[0]), pun<double>(given[1]));
#endif
    const double high = truth;
    given[2] = pun<uint64_t>(high);
    given[3] = pun<uint64_t>(std::isfinite(high) ? double(truth - high) : 0.0);
  }
}
