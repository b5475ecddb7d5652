// Blocks and warps that wait for each other through memory.
#include "probe.h"

__device__ unsigned prefix[96], ready[96], partial[96], finished;

// Each block waits for the one before it, and the last to finish adds up all their sums.
__global__ void chain(const unsigned* x) {
    __shared__ unsigned sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, x[threadIdx.x] * (blockIdx.x + 1));
    __syncthreads();
    if (threadIdx.x != 0) return;

    unsigned earlier = 0;
    if (blockIdx.x > 0) {
        while (atomicAdd(&ready[blockIdx.x - 1], 0) == 0) {}
        __threadfence();
        earlier = *const_cast<volatile unsigned*>(&prefix[blockIdx.x - 1]);
    }
    prefix[blockIdx.x] = 3 * earlier + sum;
    partial[blockIdx.x] = sum;
    __threadfence();
    atomicExch(&ready[blockIdx.x], 1);

    if (atomicAdd(&finished, 1) == gridDim.x - 1) {
        __threadfence();
        for (unsigned i = 0; i < gridDim.x; ++i) finished += const_cast<volatile unsigned*>(partial)[i];
    }
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    out.word(prefix[threadIdx.x % 96]);
    out.word(finished);

    // The first wave waits for the last.
    __shared__ unsigned message, posted;
    if (threadIdx.x == 0) posted = 0;
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1) {
        message = x[7];
        __threadfence_block();
        *const_cast<volatile unsigned*>(&posted) = 1;
    }
    if (threadIdx.x == 0) {
        while (*const_cast<volatile unsigned*>(&posted) == 0) {}
        __threadfence_block();
        out.word(message);
    }
}
