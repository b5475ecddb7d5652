// IEEE 754's operations and integer arithmetic, alone and in fixed sequences. With contraction
// off each has one right answer, so every device must give the same bits.
#include <cuda_fp16.h>

using Bits = unsigned long long;

// Folds a thread's answers down its column, so a mismatch at [row, thread] names the operation.
// All NaNs count alike, and the sign of a zero is kept.
class Digests {
public:
    __device__ explicit Digests(unsigned* table) : next_(table + threadIdx.x) {}

    __device__ void whole(Bits value) {
        *next_ = (mix(*next_ + unsigned(value)) + unsigned(value >> 32)) * 0x85ebca6bu;
        next_ += blockDim.x;
    }

    __device__ void real(float value) { whole(value != value ? ~0u : __float_as_uint(value)); }
    __device__ void real(double value) { whole(value != value ? ~0ull : __double_as_longlong(value)); }

private:
    __device__ static unsigned mix(unsigned word) { return (word ^ word >> 15) * 0x9e3779b1u; }

    unsigned* next_;
};

template <class T>
struct Format {
    static constexpr int kFraction = sizeof(T) == 4 ? 23 : 52;
    static constexpr int kBias = sizeof(T) == 4 ? 127 : 1023;
    static constexpr Bits kOnes = (1ull << kFraction) - 1;

    __device__ static T make(bool negative, Bits exponent, Bits fraction) {
        const Bits bits = Bits(negative) << (8 * sizeof(T) - 1) | exponent << kFraction | (fraction & kOnes);
        return sizeof(T) == 4 ? T(__uint_as_float(bits)) : T(__longlong_as_double(bits));
    }

    // Zero, the least and the greatest subnormal, the least normal, 1 and its neighbours, the
    // largest value, infinity and NaN. The odd ones are negative.
    __device__ static T edge(unsigned index) {
        const Bits top = 2 * kBias + 1;
        const Bits exponents[] = {0, 0, 0, 0, 0, 1, 1, kBias - 1, kBias, kBias, kBias, top - 1, top - 1, top, top, top};
        const Bits fractions[] = {0, 0, 1, 1, kOnes, 0, 1, kOnes, 0, 0, 1, kOnes, kOnes, 0, 0, kOnes};
        return make(index & 1, exponents[index % 16], fractions[index % 16]);
    }

    // Any value; one near 1; one that underflows or overflows soon; one in the range of a half; or
    // a short one, whose results tie.
    __device__ static T drawn(int kind, Bits bits) {
        const bool negative = bits >> 63;
        const unsigned pick = bits >> 52 & 0x7ff;
        switch (kind % 6) {
            case 0: return make(negative, pick % (2 * kBias + 2), bits);
            case 1: return make(negative, kBias - 2 + pick % 4, bits);
            case 2: return make(negative, pick % 2 ? pick % kFraction : kBias + pick % 8, bits);
            case 3: return make(negative, pick % 2 ? 2 * kBias - pick % 4 : kBias - 2 + pick % 4, bits);
            case 4: return make(negative, kBias - 27 + pick % 45, bits);
            default: return make(negative, kBias - 8 + pick % 41, bits << (kFraction / 2));
        }
    }
};

// C++ leaves a conversion undefined out of range, and the vendors differ there.
template <class Whole, class T>
__device__ Whole truncated(T value, T below, T above) {
    return Whole(value > below && value < above ? value : T(0));
}

template <class T>
__device__ void operations(Digests& out, T a, T b, T c) {
    out.real(a + b), out.real(a - b), out.real(a * b), out.real(a / b), out.real(T(1) / a);
    out.real(sqrt(a)), out.real(fma(a, b, c)), out.real(a * b + c), out.real(a / T(3));
    out.whole((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a > b) << 4);
    out.real(rint(a)), out.real(trunc(a)), out.real(floor(a)), out.real(ceil(a));
}

template <class T>
__device__ void conversions(Digests& out, T a, Bits drawn) {
    out.real(float(a)), out.real(double(a));
    out.real(__half2float(__float2half_rn(float(a))));
    out.real(T(__half2float(__ushort_as_half(drawn))));
    out.whole(truncated<int>(a, T(-0x1p31), T(0x1p31)));
    out.whole(truncated<unsigned>(a, T(-1), T(0x1p32)));
    out.whole(truncated<long long>(a, T(-0x1p63), T(0x1p63)));
    out.whole(truncated<Bits>(a, T(-1), T(0x1p64)));
    const Bits any_length = drawn >> (drawn & 63);
    out.real(T(int(any_length))), out.real(T(unsigned(any_length)));
    out.real(T((long long)(0 - any_length))), out.real(T(any_length));
}

template <class T>
__device__ void sequences(Digests& out, T a, T b, T c) {
    // What a sum, a product, a quotient and a root lose to rounding.
    const T sum = a + b, share = sum - a;
    out.real((a - (sum - share)) + (b - share));
    out.real(fma(a, b, -(a * b))), out.real(fma(-(a / b), b, a));
    const T root = sqrt(fabs(a));
    out.real(fma(-root, root, fabs(a)));

    out.real(((c * a + b) * a + T(0.5)) * a - c);
    out.real((sqrt(b * b - T(4) * a * c) - b) / (T(2) * a));
    T guess = b;
    for (int step = 0; step < 3; ++step) guess = (guess + a / guess) * T(0.5);
    out.real(guess);
}

template <class Unsigned, class Signed>
__device__ void integers(Digests& out, Unsigned a, Unsigned b) {
    const int shift = b % (8 * sizeof(Unsigned));
    const Unsigned divisor = b >> shift | 2;
    out.whole(a * b + (a - b)), out.whole(a << shift ^ a >> shift), out.whole(Signed(a) >> shift);
    out.whole(a / divisor), out.whole(a % divisor);
    out.whole(Signed(a | 1) / Signed(divisor)), out.whole(Signed(a | 1) % Signed(divisor));
}

// In the first round, the 256 threads take every pair of the edges.
template <class T>
__global__ void probe(const Bits* x, unsigned* y, int rounds) {
    for (int round = 0; round < rounds; ++round) {
        const Bits* drawn = x + 3 * (round * blockDim.x + threadIdx.x);
        const T a = round ? Format<T>::drawn(round, drawn[0]) : Format<T>::edge(threadIdx.x);
        const T b = round ? Format<T>::drawn(round, drawn[1]) : Format<T>::edge(threadIdx.x / 16);
        const T c = round % 5 ? Format<T>::drawn(round, drawn[2]) : Format<T>::edge(drawn[2]);
        Digests out(y);
        operations(out, a, b, c);
        conversions(out, a, drawn[1]);
        sequences(out, a, b, c);
        if (sizeof(T) == 4) {
            integers<unsigned, int>(out, drawn[0], drawn[1]);
        } else {
            integers<Bits, long long>(out, drawn[0], drawn[1]);
        }
    }
}
