// Arithmetic that is exact, or rounds as it is told to.
#include "probe.h"

// Both zeros, the least subnormal, 1 + 1 ULP, -3, the largest value, infinity and NaN.
__device__ const unsigned kEdges[] = {0,          0x80000000, 1,          0x3f800001,
                                      0xc0400000, 0x7f7fffff, 0xff800000, 0x7fc00000};

#define EACH_MODE(name, ...)                                            \
    out.real(name##_rn(__VA_ARGS__)), out.real(name##_rz(__VA_ARGS__)), \
        out.real(name##_ru(__VA_ARGS__)), out.real(name##_rd(__VA_ARGS__))

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned* drawn = x + 4 * threadIdx.x;
    const float a = __uint_as_float(first_operand(kEdges, __float_as_uint(drawn_float(drawn[0], -9, 9))));
    const float b = __uint_as_float(second_operand(kEdges, __float_as_uint(drawn_float(drawn[1], -9, 9))));
    const float c = drawn_float(drawn[2], -9, 9);

    EACH_MODE(__fadd, a, b), EACH_MODE(__fsub, a, b), EACH_MODE(__fmul, a, b);
    EACH_MODE(__fdiv, a, b), EACH_MODE(__fmaf, a, b, c), EACH_MODE(__fsqrt, a), EACH_MODE(__frcp, a);
    const double third = a / 3.0;
    EACH_MODE(__dadd, third, b), EACH_MODE(__dmul, third, b), EACH_MODE(__double2float, third);

    // Fused by default, and not between the intrinsics.
    out.real(a * b + c);
    out.real(__fadd_rn(__fmul_rn(a, c), b));
    out.real(__frsqrt_rn(a));
    out.real(fminf(a, b)), out.real(fmaxf(a, b));
    out.real(fmin(double(a), double(b))), out.real(fmax(double(a), double(b)));
    out.real(__saturatef(a));
    out.real(rintf(a)), out.real(roundf(a)), out.real(floorf(a));
    out.real(fmodf(a, b));
}
