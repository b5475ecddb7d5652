// What the conformance kernels share.
#pragma once

constexpr unsigned kAll = 0xffffffffu;

__device__ inline unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

__device__ inline unsigned block_rank() {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

// Writes a thread's answers down its column, so a mismatch at [row, thread] is that thread's
// `row`th answer. All NaNs are written alike, and the sign of a zero is kept.
class Answers {
public:
    __device__ Answers(unsigned* table, int rows) : next_(table + block_rank()), left_(rows) {}

    __device__ void word(unsigned value) {
        if (left_-- == 0) __trap();
        *next_ = value;
        next_ += block_threads();
    }

    __device__ void wide(unsigned long long value) {
        word(value);
        word(value >> 32);
    }

    __device__ void real(float value) { word(value != value ? 0x7fc00000u : __float_as_uint(value)); }
    __device__ void real(double value) { wide(value != value ? ~0ull : __double_as_longlong(value)); }

private:
    unsigned* next_;
    int left_;
};

// These treat a 64-lane wave as two warps, so one golden serves both widths.

__device__ inline int lane() { return block_rank() % 32; }

__device__ inline unsigned own_half(unsigned long long lanes) {
    return lanes >> (block_rank() % warpSize & 32);
}

__device__ inline unsigned ballot(unsigned mask, bool vote) { return own_half(__ballot_sync(mask, vote)); }

// The value of the lowest or highest lane of a mask.
__device__ inline unsigned lowest(unsigned mask, unsigned value) {
    return __shfl_sync(mask, value, __ffs(mask) - 1, 32);
}

__device__ inline unsigned highest(unsigned mask, unsigned value) {
    return __shfl_sync(mask, value, 31 - __clz(mask), 32);
}

// Two operands. The first Count² threads get every pair of the edges, and the rest get `drawn`.
template <class T, int Count>
__device__ T first_operand(const T (&edges)[Count], T drawn) {
    return threadIdx.x < Count * Count ? edges[threadIdx.x % Count] : drawn;
}

template <class T, int Count>
__device__ T second_operand(const T (&edges)[Count], T drawn) {
    return threadIdx.x < Count * Count ? edges[threadIdx.x / Count] : drawn;
}

// One operand. The first Count threads get the edges.
template <class T, int Count>
__device__ T only_operand(const T (&edges)[Count], T drawn) {
    return threadIdx.x < Count ? edges[threadIdx.x] : drawn;
}

// A float with a drawn sign and fraction, and an exponent from `least` to `most`.
__device__ inline float drawn_float(unsigned bits, int least, int most) {
    unsigned exponent = 127 + least + (bits >> 23 & 0xff) % (most - least + 1);
    return __uint_as_float((bits & 0x807fffffu) | exponent << 23);
}
