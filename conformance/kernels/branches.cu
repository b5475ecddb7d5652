// Collectives where only some lanes are.
#include "probe.h"

__device__ unsigned spread(unsigned mask, unsigned value) {
    return highest(mask, value) - lowest(mask, value) + ballot(mask, value & 64);
}

__device__ __noinline__ unsigned spread_in_a_call(unsigned mask, unsigned value) {
    return spread(mask, value);
}

template <class F>
__device__ unsigned through(F function) {
    return function();
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned v = x[threadIdx.x];
    const unsigned odd = ballot(kAll, v & 1), second = ballot(kAll, v & 2);

    // One arm, and then every lane again.
    unsigned r = 0;
    if (v & 1) r = lowest(odd, v);
    out.word(r);
    out.word(__shfl_xor_sync(kAll, r, 1, 32));

    if (v & 1) {
        r = ballot(odd, v & 4);
    } else {
        r = highest(~odd, v);
    }
    out.word(r);

    // One helper from both arms, inlined and not.
    if (v & 1) {
        r = spread(odd, v);
    } else {
        r = spread(~odd, v * 3);
    }
    out.word(r);
    if (v & 2) {
        r = spread_in_a_call(second, v);
    } else {
        r = 1 + spread_in_a_call(~second, ~v);
    }
    out.word(r);

    // The lanes that skip the inner branch wait for those that take it.
    r = 0;
    if (v & 1) {
        if (v & 2) r = highest(odd & second, v);
        r += ballot(odd, r & 8);
    }
    out.word(r);

    // A branch without a collective must not split the one after it.
    r = v & 4 ? x[threadIdx.x ^ 1] / 3 : 7;
    out.word(ballot(kAll, r & 1));

    out.word(v & 1 ? lowest(odd, v) : 5 + highest(~odd, v >> 1));
    out.word((v & 1) && ballot(odd, v & 8) % 3 == 0);
    out.word((v & 1) || ballot(~odd, v & 8) % 3 == 0);

    switch (v & 3) {
        case 0: r = lowest(~odd & ~second, v); break;
        case 1: r = highest(odd & ~second, v); break;
        default: r = ballot(second, v & 16);
    }
    out.word(r);

    const auto count = [&](unsigned mask) { return __popc(ballot(mask, v & 32)); };
    if (v & 2) {
        r = through([&] { return count(second); });
    } else {
        r = 100 + count(~second);
    }
    out.word(r);

    if (v & 1) return;
    out.word(ballot(~odd, true));
    out.word(lowest(~odd, v));
}
