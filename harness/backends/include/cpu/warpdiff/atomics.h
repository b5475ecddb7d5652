// Atomics. They are templates, so that a project's own overload for a type takes precedence.
#ifndef WARPDIFF_ATOMICS_H
#define WARPDIFF_ATOMICS_H

#include "runtime.h"

namespace warpdiff {

template <size_t Size>
using Word = std::conditional_t<Size == 2, uint16_t, std::conditional_t<Size == 4, uint32_t, uint64_t>>;

// Replaces a value with a function of it, and returns the old one.
template <class T, class F>
T update(T* address, F change) {
  using Bits = Word<sizeof(T)>;
  Bits* word = reinterpret_cast<Bits*>(address);
  Bits old = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(word, &old, bits_as<Bits>(T(change(bits_as<T>(old)))), true,
                                      __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
  }
  return bits_as<T>(old);
}

inline float flushed(float x) {
  unsigned bits = bits_as<unsigned>(x);
  return bits_as<float>(bits & 0x7f800000 ? bits : bits & 0x80000000);
}

template <class T>
T add(T* address, T value) {
  return update(address, [=](T old) { return old + value; });
}

// The product that may have made `value` is already rounded. And in global memory, NVIDIA's
// atom.add.f32 flushes subnormal inputs and results, whatever the flags.
inline float add(float* address, float value) {
  value = opaque(value);
  if (WARPDIFF_HIP || is_shared(address)) return add<float>(address, value);
  return update(address, [=](float old) { return flushed(flushed(old) + flushed(value)); });
}

inline double add(double* address, double value) { return add<double>(address, opaque(value)); }

// A vector is atomic in each element alone.
inline float2 add(float2* address, float2 value) {
  return {add(&address->x, value.x), add(&address->y, value.y)};
}

inline float4 add(float4* address, float4 value) {
  return {add(&address->x, value.x), add(&address->y, value.y), add(&address->z, value.z),
          add(&address->w, value.w)};
}

template <class T>
T swap_if(T* address, T expected, T value) {
  using Bits = Word<sizeof(T)>;
  return update(address, [=](T old) { return bits_as<Bits>(old) == bits_as<Bits>(expected) ? value : old; });
}

}  // namespace warpdiff

#define WARPDIFF_ATOMIC(name, result)                                \
  template <class T>                                                 \
  T name(T* address, warpdiff::Given<T> value) {                     \
    return warpdiff::update(address, [=](T old) { return result; }); \
  }

#define WARPDIFF_ATOMICS(scope)                                                        \
  template <class T>                                                                   \
  T atomicAdd##scope(T* address, warpdiff::Given<T> value) {                           \
    return warpdiff::add(address, value);                                              \
  }                                                                                    \
  template <class T>                                                                   \
  T atomicCAS##scope(T* address, warpdiff::Given<T> expected, warpdiff::Given<T> value) { \
    return warpdiff::swap_if(address, expected, value);                                \
  }                                                                                    \
  WARPDIFF_ATOMIC(atomicSub##scope, old - value)                                       \
  WARPDIFF_ATOMIC(atomicExch##scope, value)                                            \
  WARPDIFF_ATOMIC(atomicMin##scope, value < old ? value : old)                         \
  WARPDIFF_ATOMIC(atomicMax##scope, old < value ? value : old)                         \
  WARPDIFF_ATOMIC(atomicInc##scope, old >= value ? 0 : old + 1)                        \
  WARPDIFF_ATOMIC(atomicDec##scope, old == 0 || old > value ? value : old - 1)         \
  WARPDIFF_ATOMIC(atomicAnd##scope, old & value)                                       \
  WARPDIFF_ATOMIC(atomicOr##scope, old | value)                                        \
  WARPDIFF_ATOMIC(atomicXor##scope, old ^ value)

WARPDIFF_ATOMICS()
WARPDIFF_ATOMICS(_block)
WARPDIFF_ATOMICS(_system)
#undef WARPDIFF_ATOMICS
#undef WARPDIFF_ATOMIC

#if WARPDIFF_HIP
template <class T>
T unsafeAtomicAdd(T* address, warpdiff::Given<T> value) {
  return atomicAdd(address, value);
}

template <class T>
T safeAtomicAdd(T* address, warpdiff::Given<T> value) {
  return atomicAdd(address, value);
}

inline void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }
#endif

#endif
