// Shared memory and barriers, in a block of three dimensions.
#include "probe.h"

__constant__ unsigned weights[4] = {3, 5, 7, 11};

// Each instance has an array of its own.
template <int Step>
__device__ unsigned rotated(unsigned value) {
    __shared__ unsigned slots[120];
    slots[block_rank()] = value;
    __syncthreads();
    return slots[(block_rank() + Step) % block_threads()];
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned rank = block_rank(), v = x[rank];
    out.word(threadIdx.x | threadIdx.y << 8 | threadIdx.z << 16);
    // Warps are cut from the ranks, with x changing fastest.
    out.word(__shfl_xor_sync(ballot(kAll, true), v, 7, 8));
    out.word(rotated<1>(v) + weights[v % 4] * rotated<50>(~v));

    // Every dynamic array starts at one address.
    extern __shared__ unsigned words[];
    extern __shared__ unsigned char bytes[];
    words[rank] = v;
    __syncthreads();
    out.word(bytes[v % (4 * block_threads())]);

    out.word(__syncthreads_count(v & 1));
    out.word(__syncthreads_and(rank != 77) != 0);
    out.word(__syncthreads_and(rank < 500) != 0);
    out.word(__syncthreads_or(rank == 77) != 0);
    out.word(__syncthreads_or(rank > 500) != 0);

    // A thread that has returned counts as arrived.
    if (rank >= 64) return;
    words[rank] = 3 * v;
    __syncthreads();
    out.word(words[63 - rank]);
}
