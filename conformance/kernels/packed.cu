// NVIDIA's intrinsics on the bytes and halves of a word.
#include "probe.h"

__device__ const unsigned kEdges[] = {0, 0x7f80ff01, 0x7fff8000, 0x80008080, 0xffffffff};

#define BOTH(name, ...) out.word(name##2(__VA_ARGS__)), out.word(name##4(__VA_ARGS__))
#define EITHER_SIGN(name) BOTH(name##s, a, b), BOTH(name##u, a, b)

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned* drawn = x + 4 * threadIdx.x;
    const unsigned a = first_operand(kEdges, drawn[0]), b = second_operand(kEdges, drawn[1]);
    const unsigned c = drawn[2];

    BOTH(__vabs, a), BOTH(__vabsss, a), BOTH(__vneg, a), BOTH(__vnegss, a);
    BOTH(__vadd, a, b), BOTH(__vaddss, a, b), BOTH(__vaddus, a, b), BOTH(__vhaddu, a, b);
    BOTH(__vsub, a, b), BOTH(__vsubss, a, b), BOTH(__vsubus, a, b);
    BOTH(__vcmpeq, a, b), BOTH(__vsetne, a, b);
    EITHER_SIGN(__vabsdiff), EITHER_SIGN(__vavg), EITHER_SIGN(__vsad);
    EITHER_SIGN(__vmax), EITHER_SIGN(__vmin), EITHER_SIGN(__vcmpge), EITHER_SIGN(__vsetlt);

    out.word(__dp2a_lo(int(a), int(b), int(c)));
    out.word(__dp2a_hi(int(a), int(b), int(c)));
    out.word(__dp2a_hi(a, b, c));
    out.word(__byte_perm(a, b, c));
    out.word(__fns(a, c % 32, int(c >> 8 & 7) - 3));
}
