// Conversions between floating-point and integer types, in range and out of it.
#include "probe.h"

// ±0.5, 1.5, 2.5, -1, 300, ±2^31, 2^32, ±2^63, 2^64, both infinities and NaN.
__device__ const unsigned kEdges[] = {0x3f000000, 0xbf000000, 0x3fc00000, 0x40200000, 0xbf800000,
                                      0x43960000, 0x4f000000, 0xcf000000, 0x4f800000, 0x5f000000,
                                      0xdf000000, 0x5f800000, 0x7f800000, 0xff800000, 0x7fc00000};

#define EACH_MODE(put, name, value)                                                \
    out.put(name##_rn(value)), out.put(name##_rz(value)), out.put(name##_ru(value)), \
        out.put(name##_rd(value))

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned* drawn = x + 4 * threadIdx.x;
    const float a = __uint_as_float(only_operand(kEdges, __float_as_uint(drawn_float(drawn[0], -2, 36))));
    const double d = a * 1.25;
    const unsigned long long wide = (unsigned long long)drawn[1] << 32 | drawn[2];

    EACH_MODE(word, __float2int, a), EACH_MODE(word, __float2uint, a);
    EACH_MODE(wide, __float2ll, a), EACH_MODE(wide, __float2ull, a);
    EACH_MODE(word, __double2int, d), EACH_MODE(word, __double2uint, d);
    EACH_MODE(real, __int2float, drawn[1]), EACH_MODE(real, __uint2float, drawn[1]);
    EACH_MODE(real, __ll2float, wide), EACH_MODE(real, __ull2double, wide);

    // C++ leaves these undefined out of range, and kernels rely on what the GPU does.
    out.word((int)a), out.word(unsigned(a)), out.word(static_cast<int>(d));
    out.wide((long long)a), out.wide((unsigned long long)d);
    const int implicit = a;
    out.word(implicit);
    out.word(__double2hiint(__hiloint2double(drawn[1], drawn[2])) - __double2loint(wide / 7.0));
}
