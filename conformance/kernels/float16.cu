// Half and bfloat16: conversions, arithmetic, comparisons and pairs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "probe.h"

#if BRAIN
#define NAME(before, after) before##bfloat16##after
using One = __nv_bfloat16;
using Two = __nv_bfloat162;
__device__ const unsigned short kEdges[] = {0, 0x8000, 1, 0x3f81, 0xc040, 0x7f7f, 0xff80, 0x7fc0};
#else
#define NAME(before, after) before##half##after
using One = __half;
using Two = __half2;
__device__ const unsigned short kEdges[] = {0, 0x8000, 1, 0x3c01, 0xc200, 0x7bff, 0xfc00, 0x7e00};
#endif

// Ties and overflows of both types, subnormals, an infinity and NaN.
__device__ const unsigned kWide[] = {0x3f801000, 0x3f803000, 0x3f808000, 0x3f818000, 0x477fefff,
                                     0x477ff000, 0x7f7f8000, 0x33000000, 0x33000001, 0x00008001,
                                     0x80000000, 0xff800000, 0x7f800001};

__device__ unsigned bits(One h) { return __hisnan(h) ? 0x7fff : NAME(__, _as_ushort)(h); }
__device__ unsigned bits(One low, One high) { return bits(low) | bits(high) << 16; }
__device__ unsigned bits(Two v) { return bits(NAME(__low2, )(v), NAME(__high2, )(v)); }

__device__ unsigned short drawn_bits(unsigned drawn) {
    return NAME(__, _as_ushort)(NAME(__float2, )(drawn_float(drawn, -8, 8)));
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned* drawn = x + 4 * threadIdx.x;
    const One a = NAME(__ushort_as_, )(first_operand(kEdges, drawn_bits(drawn[0])));
    const One b = NAME(__ushort_as_, )(second_operand(kEdges, drawn_bits(drawn[1])));
    const One c = NAME(__ushort_as_, )(drawn_bits(drawn[2]));
    const float f = __uint_as_float(only_operand(kWide, __float_as_uint(drawn_float(drawn[3], -26, 17))));

    out.real(NAME(__, 2float)(a));
    out.word(bits(NAME(__float2, )(f), NAME(__double2, )(f * (1 + 0x1p-30))));
    out.word(bits(NAME(__floats2, 2_rn)(f, -f)));
    out.word(bits(__hadd(a, b), __hsub(a, b)));
    out.word(bits(__hmul(a, b), __hfma(a, b, c)));
    out.word(bits(__hneg(a), __habs(a)));
    out.word(bits(hceil(a), hfloor(a)));
    out.word(bits(hrint(a), htrunc(a)));
    out.word(__heq(a, b) | __hne(a, b) << 1 | __hlt(a, b) << 2 | __hge(a, b) << 3 |
             __hequ(a, b) << 4 | __hneu(a, b) << 5 | __hgtu(a, b) << 6 | (a <= b) << 7);

    const Two u = NAME(__halves2, 2)(a, c), v = NAME(__halves2, 2)(b, a);
    out.word(bits(__hadd2(u, v)));
    out.word(bits(__hmul2(u, v)));
    out.word(bits(__hfma2(u, v, __lowhigh2highlow(u))));
    out.word(bits(__hlt2(u, v)));
    out.real(NAME(__, 22float2)(u).y - __low2float(v));

    out.word(bits(NAME(__float2, _rz)(f), NAME(__float2, _ru)(f)));
    out.word(bits(NAME(__float2, _rd)(f), NAME(__int2, _rn)(int(drawn[3]) >> drawn[2] % 32)));
    out.word(NAME(__, 2int_rn)(a)), out.word(NAME(__, 2uint_rd)(a));
    out.word(NAME(__, 2short_rz)(a));
    out.word(bits(__hmin(a, b), __hmax(a, b)));
    out.word(bits(__hmin_nan(a, b), __hmax_nan(a, b)));
    out.word(bits(__hadd_sat(a, b), __hfma_relu(a, b, c)));
    out.word(bits(__hdiv(a, b), hsqrt(a)));
    out.word(__hisinf(a)), out.word(__hbge2(u, v)), out.word(__hgt2_mask(u, v));
    out.word(bits(__shfl_xor_sync(kAll, u, 1, 32)));

    __shared__ Two sum;
    if (threadIdx.x == 0) sum = NAME(__float2, 2_rn)(0);
    __syncthreads();
    atomicAdd(&sum, NAME(__floats2, 2_rn)(drawn[0] % 2, -0.5f));
    __syncthreads();
    out.word(bits(sum));
}
