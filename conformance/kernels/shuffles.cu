// Every shuffle at every width, with values of each size.
#include "probe.h"

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned v = x[threadIdx.x];
    for (int width = 1; width <= 32; width *= 2) {
        out.word(__shfl_sync(kAll, v, v >> 8 & 31, width));
        out.word(__shfl_up_sync(kAll, v, 3, width));
        out.word(__shfl_down_sync(kAll, v, 3, width));
        // A lane may read from an earlier segment, and not from a later one.
        out.word(__shfl_xor_sync(kAll, v, 5, width));
    }
    out.word(__shfl_sync(kAll, v, -1, 32));
    out.word(__shfl_up_sync(kAll, v, v & 15, 32));
    out.word(__shfl_down_sync(kAll, v, v & 15, 32));
    out.real(__shfl_xor_sync(kAll, drawn_float(v, -9, 9), 16, 32));
    out.real(__shfl_down_sync(kAll, v / 3.0, 1, 32));
    out.wide(__shfl_up_sync(kAll, 0x100000001ull * v + 1, 2, 32));
    out.word(ballot(kAll, v & 1));
}
