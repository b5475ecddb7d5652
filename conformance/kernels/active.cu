// Which lanes run together, where no mask says.
#include "probe.h"

__device__ unsigned together() { return own_half(__activemask()); }

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned v = x[threadIdx.x];
    out.word(together());

    unsigned r = 0;
    if (v & 1) r = together();
    out.word(r);
    __syncwarp();

    if (v & 2) {
        r = together() + x[threadIdx.x ^ 1];
    } else {
        r = x[threadIdx.x ^ 2] - 3 * together();
    }
    out.word(r);
    __syncwarp();

    r = 0;
#pragma unroll 1
    for (unsigned i = 0; i < v % 5; ++i) r = 31 * r + together();
    out.word(r);
    __syncwarp();

    if (v & 4) return;
    out.word(together());
}
