// Collectives in loops that the lanes leave at different times.
#include "probe.h"

// Takes the lanes one label at a time, as warp-aggregated atomics do.
__device__ unsigned peers(unsigned label) {
    for (unsigned waiting = kAll;;) {
        const bool mine = lowest(waiting, label) == label;
        const unsigned same = ballot(waiting, mine);
        if (mine) return same;
        waiting &= ~same;
    }
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned v = x[threadIdx.x];
    const int turns = v % 7;

    unsigned r = 0, mask = ballot(kAll, 0 < turns);
    for (int i = 0; i < turns; ++i) {
        r = 31 * r + highest(mask, v + i);
        mask = ballot(mask, i + 1 < turns);
    }
    out.word(r);
    out.word(__shfl_down_sync(kAll, r, 1, 32));

    // Lanes that skip an iteration must not run ahead into the next.
    r = 0;
    for (int i = 0; i < 6; ++i) {
        const unsigned taking = ballot(kAll, v >> i & 1);
        if (!(v >> i & 1)) continue;
        r = 31 * r + lowest(taking, v >> i) + ballot(taking, v & 256);
    }
    out.word(r);

    r = 0;
    mask = kAll;
    for (unsigned rest = v;; rest >>= 2) {
        mask = ballot(mask, rest & 3);
        if (!(rest & 3)) break;
        r = 31 * r + mask;
    }
    out.word(r);

    r = 0;
    mask = kAll;
    int left = turns;
    do {
        r = 31 * r + lowest(mask, v + left);
        mask = ballot(mask, left > 0);
    } while (left-- > 0);
    out.word(r);

    // An inner loop whose length differs between the lanes and between the outer iterations.
    r = 0;
    for (int i = 0; i < 3; ++i) {
        const int inner = v >> 2 * i & 3;
        mask = ballot(kAll, 0 < inner);
        for (int j = 0; j < inner; ++j) {
            r = 31 * r + highest(mask, r + j + v);
            mask = ballot(mask, j + 1 < inner);
        }
        r += __shfl_xor_sync(kAll, r, 1 << i, 32);
    }
    out.word(r);

    // A vote as the condition.
    r = 0;
    for (unsigned rest = v & 0xfff; ballot(kAll, rest > 1); rest /= 2) r += rest & 1 ? 1 : 64;
    out.word(r);

    out.word(peers(v % 5));
}
