// Fences, and loads and stores with cache hints.
#ifndef WARPDIFF_MEMORY_H
#define WARPDIFF_MEMORY_H

#include "runtime.h"

// A block is one OS thread, so only the compiler could reorder its accesses.
inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }

inline unsigned __isShared(const void* address) { return warpdiff::is_shared(address); }

template <class T>
T __ldg(const T* address) {
  return *address;
}

#if WARPDIFF_CUDA_NAMES
// On the GPU these are volatile assembly, so a loop that polls with one does read each time.
#define WARPDIFF_LOAD(name)     \
  template <class T>            \
  T name(const T* address) {    \
    __threadfence_block();      \
    return *address;            \
  }

#define WARPDIFF_STORE(name)                          \
  template <class T>                                  \
  void name(T* address, warpdiff::Given<T> value) {   \
    *address = value;                                 \
  }

WARPDIFF_LOAD(__ldca)
WARPDIFF_LOAD(__ldcg)
WARPDIFF_LOAD(__ldcs)
WARPDIFF_LOAD(__ldcv)
WARPDIFF_LOAD(__ldlu)
WARPDIFF_STORE(__stcg)
WARPDIFF_STORE(__stcs)
WARPDIFF_STORE(__stwb)
WARPDIFF_STORE(__stwt)
#undef WARPDIFF_LOAD
#undef WARPDIFF_STORE
#endif

#if WARPDIFF_HIP && !defined(__clang__)
#define __builtin_nontemporal_load(address) (+*(address))
#define __builtin_nontemporal_store(value, address) ((void)(*(address) = (value)))
#endif

#endif
