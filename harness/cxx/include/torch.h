
// PyTorch's two 16-bit numbers. As there, arithmetic is done in float, and its result is narrow
// unless the other operand is a float or a double.
#ifndef WARPDIFF_TORCH_H
#define WARPDIFF_TORCH_H

extern "C++" {
#include <cstdint>
#include <limits>

#if __has_include(<cuda_fp16.h>)
#include <cuda_fp16.h>
#else
#include <hip/hip_fp16.h>
#endif
#ifndef __HIP__
#if __has_include(<cuda_bf16.h>)
#include <cuda_bf16.h>
#define WARPDIFF_TORCH_HAS_NV_BFLOAT16
#endif
#endif

#define WARPDIFF_BOTH __host__ __device__ inline

namespace c10 {

#define WARPDIFF_BITS(Number)                                                         \
    unsigned short x;                                                                 \
    struct from_bits_t {};                                                            \
    WARPDIFF_BOTH static constexpr from_bits_t from_bits() { return from_bits_t(); }  \
    Number() = default;                                                               \
    WARPDIFF_BOTH constexpr Number(unsigned short bits, from_bits_t) : x(bits) {}

struct alignas(2) Half {
    WARPDIFF_BITS(Half)
    WARPDIFF_BOTH Half(float value) : Half(__float2half(value)) {}
    WARPDIFF_BOTH Half(const __half& value) : x(__half_raw(value).x) {}
    WARPDIFF_BOTH operator float() const { return __half2float(operator __half()); }
    WARPDIFF_BOTH operator __half() const {
        __half_raw raw;
        raw.x = x;
        return raw;
    }
};

struct alignas(2) BFloat16 {
    WARPDIFF_BITS(BFloat16)
#ifdef WARPDIFF_TORCH_HAS_NV_BFLOAT16
    WARPDIFF_BOTH BFloat16(float value) : BFloat16(__float2bfloat16(value)) {}
    WARPDIFF_BOTH BFloat16(const __nv_bfloat16& value) : x(__nv_bfloat16_raw(value).x) {}
    WARPDIFF_BOTH explicit operator __nv_bfloat16() const { return __nv_bfloat16_raw{x}; }
#else
    WARPDIFF_BOTH BFloat16(float value) {
        unsigned bits;
        __builtin_memcpy(&bits, &value, sizeof bits);
        x = bits << 1 > 0xff000000u ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
#endif
    WARPDIFF_BOTH operator float() const {
        const unsigned bits = unsigned(x) << 16;
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
};

#define WARPDIFF_OPERATOR(Number, op)                                                                      \
    WARPDIFF_BOTH Number operator op(const Number& a, const Number& b) { return float(a) op float(b); }    \
    WARPDIFF_BOTH Number& operator op##=(Number& a, const Number& b) { return a = a op b; }                \
    WARPDIFF_BOTH float operator op(Number a, float b) { return float(a) op b; }                           \
    WARPDIFF_BOTH float operator op(float a, Number b) { return a op float(b); }                           \
    WARPDIFF_BOTH float& operator op##=(float& a, const Number& b) { return a op##= float(b); }            \
    WARPDIFF_BOTH double operator op(Number a, double b) { return double(float(a)) op b; }                 \
    WARPDIFF_BOTH double operator op(double a, Number b) { return a op double(float(b)); }                 \
    WARPDIFF_BOTH Number operator op(Number a, int b) { return a op Number(float(b)); }                    \
    WARPDIFF_BOTH Number operator op(int a, Number b) { return Number(float(a)) op b; }                    \
    WARPDIFF_BOTH Number operator op(Number a, int64_t b) { return a op Number(float(b)); }                \
    WARPDIFF_BOTH Number operator op(int64_t a, Number b) { return Number(float(a)) op b; }
#define WARPDIFF_OPERATORS(Number)                                      \
    WARPDIFF_OPERATOR(Number, +)                                        \
    WARPDIFF_OPERATOR(Number, -)                                        \
    WARPDIFF_OPERATOR(Number, *)                                        \
    WARPDIFF_OPERATOR(Number, /)                                        \
    __device__ inline Number __ldg(const Number* at) { return *at; }    \
    WARPDIFF_BOTH Number operator-(const Number& a) { return -float(a); }
WARPDIFF_OPERATORS(Half)
WARPDIFF_OPERATORS(BFloat16)

}  // namespace c10

// Without these, `numeric_limits` would quietly give zeros.
#define WARPDIFF_LIMIT(name, bits) \
    WARPDIFF_BOTH static constexpr Type name() { return Type(bits, Type::from_bits()); }
#define WARPDIFF_LIMITS(Number, precision, least, most, one_ulp, infinite, nan)     \
    template <>                                                                     \
    struct std::numeric_limits<c10::Number> {                                       \
        using Type = c10::Number;                                                   \
        static constexpr bool is_specialized = true, is_signed = true;              \
        static constexpr bool is_integer = false, is_exact = false;                 \
        static constexpr bool has_infinity = true, has_quiet_NaN = true;            \
        static constexpr int digits = precision;                                    \
        WARPDIFF_LIMIT(min, least)                                                  \
        WARPDIFF_LIMIT(max, most)                                                   \
        WARPDIFF_LIMIT(lowest, most | 0x8000)                                       \
        WARPDIFF_LIMIT(epsilon, one_ulp)                                            \
        WARPDIFF_LIMIT(infinity, infinite)                                          \
        WARPDIFF_LIMIT(quiet_NaN, nan)                                              \
        WARPDIFF_LIMIT(denorm_min, 1)                                               \
    };
WARPDIFF_LIMITS(Half, 11, 0x0400, 0x7bff, 0x1400, 0x7c00, 0x7e00)
WARPDIFF_LIMITS(BFloat16, 8, 0x0080, 0x7f7f, 0x3c00, 0x7f80, 0x7fc0)

#undef WARPDIFF_LIMITS
#undef WARPDIFF_LIMIT
#undef WARPDIFF_OPERATORS
#undef WARPDIFF_OPERATOR
#undef WARPDIFF_BITS
#undef WARPDIFF_BOTH
}

#endif
