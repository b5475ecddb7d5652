// Integer and bit intrinsics.
#include "probe.h"

__device__ const unsigned kEdges[] = {0, 1, 0x00800000, 0x7fffffff, 0x80000000, 0xffffffff};

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned* drawn = x + 4 * threadIdx.x;
    const unsigned a = first_operand(kEdges, drawn[0]), b = second_operand(kEdges, drawn[1]);
    const unsigned c = drawn[2];
    const unsigned long long wide = (unsigned long long)a << 32 | b;

    out.word(__popc(a) | __clz(a) << 8 | __ffs(a) << 16);
    out.word(__popcll(wide) | __clzll(wide) << 8 | __ffsll(wide) << 16);
    out.word(__brev(a));
    out.wide(__brevll(wide));
    out.word(__byte_perm(a, b, c & 0x7777));
    out.word(__funnelshift_l(a, b, c));
    out.word(__funnelshift_r(a, b, c));
    out.word(__funnelshift_lc(a, b, c % 40));
    out.word(__funnelshift_rc(a, b, c % 40));
    out.word(__mul24(a, b));
    out.word(__umul24(a, b));
    out.word(__mulhi(a, b));
    out.word(__umulhi(a, b));
    out.wide(__mul64hi(wide, ~wide + c));
    out.wide(__umul64hi(wide, ~wide + c));
    out.word(__hadd(int(a), int(b)));
    out.word(__rhadd(a, b));
    out.word(__uhadd(a, b));
    out.word(__urhadd(a, b));
    out.word(__sad(a, b, c));
    out.word(__usad(a, b, c));
    out.word(min(int(a), int(b)));
    out.word(max(a, b));
    out.word(__dp4a(int(a), int(b), int(c)));
    out.word(__dp4a(a, b, c));
}
