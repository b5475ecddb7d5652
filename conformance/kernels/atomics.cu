// Atomics whose result does not depend on their order, in shared and in global memory.
#include "probe.h"

struct Cells {
    unsigned long long sum64, least64, bits64;
    double sum_double;
    unsigned sum, difference, least, most, all, any, parity, up, down, product, swapped;
    int least_signed, most_signed;
    float sum_float, largest_float;
};

__device__ Cells global_cells;

__device__ void exercise(Cells& cells, unsigned v, Answers& out) {
    if (threadIdx.x == 0) {
        cells = Cells{};
        cells.least64 = ~0ull;
        cells.least = cells.all = ~0u;
        cells.product = 1;
    }
    __syncthreads();
    atomicAdd(&cells.sum64, 0x10001ull * v);
    atomicMin(&cells.least64, 0x10001ull * v);
    atomicXor(&cells.bits64, 0x10001ull * v);
    atomicAdd(&cells.sum_double, v * 0.25);
    atomicAdd(&cells.sum, v);
    atomicSub(&cells.difference, v);
    atomicMin(&cells.least, v);
    atomicMax(&cells.most, v);
    atomicAnd(&cells.all, v | 0xff00ff00u);
    atomicOr(&cells.any, v & 0x00ff00ffu);
    atomicXor(&cells.parity, v);
    atomicInc(&cells.up, 9);
    atomicDec(&cells.down, 9);
    atomicMin(&cells.least_signed, int(v));
    atomicMax(&cells.most_signed, int(v));
    atomicAdd(&cells.sum_float, float(v % 1000));
    atomicMax(reinterpret_cast<int*>(&cells.largest_float), __float_as_int(v * 0.5f));

    unsigned old = cells.product, assumed;
    do {
        assumed = old;
        old = atomicCAS(&cells.product, assumed, assumed * (v | 1));
    } while (old != assumed);

    // Each value but the last is handed back once.
    const unsigned previous = atomicExch(&cells.swapped, v);
    __syncthreads();
    atomicAdd(&cells.swapped, previous);
    __syncthreads();

    const unsigned* words = reinterpret_cast<const unsigned*>(&cells);
    out.word(words[threadIdx.x % 23]);
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned v = x[threadIdx.x];
    __shared__ Cells shared_cells;
    exercise(shared_cells, v, out);
    exercise(global_cells, v, out);

    // What each returns, and how it wraps.
    __shared__ unsigned own[128];
    unsigned* cell = own + threadIdx.x;
    *cell = v % 8;
    out.word(atomicInc(cell, 4));
    out.word(atomicDec(cell, 2));
    out.word(atomicCAS(cell, 2u, v));
    out.word(atomicExch(cell, 0u));
}
