// What a module exports. `src/compile/entries.rs` writes the uses of the two macros.
#ifndef WARPDIFF_ENTRY_H
#define WARPDIFF_ENTRY_H

#include "runtime.h"

#define WARPDIFF_EXPORT extern "C" __attribute__((__visibility__("default"), __used__))

// These are expanded after the user's source, whose macros may have taken any ordinary name.
#define WARPDIFF_EXPORT_KERNEL(function, ...)                                          \
  WARPDIFF_EXPORT constexpr auto function##_description = __describe(&__VA_ARGS__);    \
  WARPDIFF_EXPORT void function(__Start* __start) noexcept {                           \
    __run_threads(*__start, &__VA_ARGS__);                                             \
  }

#define WARPDIFF_EXPORT_SYMBOL(function, ...)                                          \
  WARPDIFF_EXPORT constexpr auto function##_description = __measure(&__VA_ARGS__);     \
  WARPDIFF_EXPORT const volatile void* function() { return &__VA_ARGS__; }

namespace warpdiff {

template <size_t Count>
struct Words {
  u64 words[Count];
};

// A parameter's size times four, plus its class: pointer, integer, float or other.
template <class T>
constexpr u64 parameter() {
  if (std::is_pointer_v<T>) return 4 * sizeof(T);
  if (std::is_integral_v<T> || std::is_enum_v<T>) return 4 * sizeof(T) + 1;
  return 4 * sizeof(T) + (std::is_floating_point_v<T> ? 2 : 3);
}

// On a GPU a parameter is a copy of some bytes: no constructor or destructor runs. The ABI passes
// a class that has either as a pointer to the caller's copy, so here that copy is made of bytes too.
template <class T>
constexpr bool is_passed_by_value =
    std::is_trivially_destructible_v<T> &&
    (std::is_trivially_copy_constructible_v<T> || !std::is_copy_constructible_v<T>) &&
    (std::is_trivially_move_constructible_v<T> || !std::is_move_constructible_v<T>);

template <class T, bool = std::is_trivially_copyable_v<T> || is_passed_by_value<T>>
struct Argument {
  using Passed = T;
  const void* bytes;
  T& get() { return *static_cast<T*>(const_cast<void*>(bytes)); }
};

template <class T>
struct Argument<T, false> {
  using Passed = T&;
  alignas(T) char copy[sizeof(T)];
  Argument(const void* bytes) { __builtin_memcpy(copy, bytes, sizeof copy); }
  T& get() { return *reinterpret_cast<T*>(copy); }
};

// An argument between one thread and the next: a scalar stays in a register.
template <class T>
using Held = std::conditional_t<std::is_scalar_v<T>, T, T&>;

// A case's second run takes the warps backwards, which the processor does not foresee. This guesses
// that each thread takes the element of its own number; a wrong guess costs a few instructions.
template <class T>
WARPDIFF_INLINE void prefetch_before(const T& argument, size_t first, unsigned count) {
  if constexpr (std::is_pointer_v<T> && std::is_arithmetic_v<std::remove_pointer_t<T>>) {
    constexpr size_t kLine = 64, kSize = sizeof *argument;
    const uintptr_t start = uintptr_t(argument) + (first - count) * kSize;
    for (size_t at = 0; at < count * kSize; at += kLine) __builtin_prefetch(reinterpret_cast<void*>(start + at));
  }
}

#define WARPDIFF_UNINSTRUMENTED __attribute__((__noinline__, __no_sanitize__("thread", "undefined")))

// Runs threads one after another, up to the first that has had to wait.
template <class... Parameters>
WARPDIFF_UNINSTRUMENTED void call_for_each_thread(
    const ThreadStart& start, void (*kernel)(typename Argument<Parameters>::Passed...), Held<Parameters>... args) {
  // If it were inlined here, the kernel would lose its instrumentation, and arithmetic that is moved
  // out of the loop would be fused in other ways.
  __asm__("" : "+r"(kernel));
  const BlockContext& block = *start.block;
  PositionLevel root{};
  Thread thread{&block, start.fiber, &root, start.rank - start.index.x, 0, 0};
  uint3* const index = begin_threads(start, &thread);
  const unsigned width = block.block_dim.x;
  if (start.count > 1 && start.count < width) {
    (prefetch_before(args, size_t(block.index.x) * width + start.index.x, start.count), ...);
  }
  // What follows each call is most of a small kernel's time, so it takes a row of the block at a time.
  for (const unsigned last = start.rank + start.count;;) {
    thread.end = last - thread.row < width ? last - thread.row : width;
    unsigned x = index->x;
    do {
      index->x = x;
      root.key = thread.polls = 0;
      if constexpr ((std::is_reference_v<typename Argument<Parameters>::Passed> || ...)) {
        kernel(Argument<Parameters>{__builtin_addressof(args)}.get()...);
      } else {
        // `get` is instrumented, so here it would be a call.
        kernel(args...);
      }
    } while (++x < thread.end);
    if (thread.end == 0 || (thread.row += width) >= last) return end_threads();
    index->x = 0;
    if (++index->y == block.block_dim.y) index->y = 0, ++index->z;
  }
}

template <class... Parameters, size_t... Index>
WARPDIFF_UNINSTRUMENTED void run_threads(const ThreadStart& start, void (*kernel)(), std::index_sequence<Index...>) {
  call_for_each_thread<Parameters...>(start, reinterpret_cast<void (*)(typename Argument<Parameters>::Passed...)>(kernel),
                                      *static_cast<Parameters*>(const_cast<void*>(start.block->args[Index]))...);
}

// The kernels that host code launches are not known by name. Each refers to these two members, and
// `src/compile/library/device.rs` finds it by that.
template <class... Parameters>
struct KernelTaking {
  static constexpr Words<1 + sizeof...(Parameters)> description = {{sizeof...(Parameters), parameter<Parameters>()...}};

  static WARPDIFF_UNINSTRUMENTED void run(const ThreadStart* start) noexcept {
    run_threads<Parameters...>(*start, start->block->kernel, std::index_sequence_for<Parameters...>());
  }

  static WARPDIFF_INLINE void mark_kernel() { __asm__ volatile("" : : "r"(&run), "r"(&description)); }
};

template <class T>
struct Unrestricted {
  using Type = T;
};

template <class T>
struct Unrestricted<T* __restrict__> {
  using Type = T*;
};

template <class... Parameters>
KernelTaking<typename Unrestricted<std::remove_cv_t<Parameters>>::Type...> parameters(Parameters&...);

struct Origins {
  char *data, *thread_local_data;
};

}  // namespace warpdiff

using __Start = warpdiff::ThreadStart;

template <class... Parameters>
constexpr warpdiff::Words<1 + sizeof...(Parameters)> __describe(void (*)(Parameters...)) {
  static_assert(!(std::is_reference_v<Parameters> || ...), "a kernel can't take a reference");
  return {{sizeof...(Parameters), warpdiff::parameter<Parameters>()...}};
}

template <class T, class = std::enable_if_t<!std::is_const_v<T> && !std::is_function_v<T>>>
constexpr warpdiff::Words<1> __measure(T*) {
  return {{sizeof(T)}};
}

template <class... Parameters>
void __run_threads(const __Start& start, void (*kernel)(Parameters...)) {
  warpdiff::run_threads<Parameters...>(start, reinterpret_cast<void (*)()>(kernel), std::index_sequence_for<Parameters...>());
}

#ifndef WARPDIFF_HOST_PASS
extern "C" {
char warpdiff_data_origin;
// Its initialiser puts it in .tdata, before the shared variables, whose alignment then leaves a gap.
__thread char warpdiff_thread_local_origin = 1;
}

WARPDIFF_EXPORT warpdiff::Origins warpdiff_origins() {
  return {&warpdiff_data_origin, &warpdiff_thread_local_origin};
}

WARPDIFF_EXPORT void warpdiff_set_flush(bool flush) {
#if defined(__x86_64__)
  constexpr unsigned kFlushResultsAndInputs = 0x8040;
  unsigned mode = __builtin_ia32_stmxcsr() & ~kFlushResultsAndInputs;
  __builtin_ia32_ldmxcsr(flush ? mode | kFlushResultsAndInputs : mode);
#elif defined(__aarch64__)
  constexpr warpdiff::u64 kFlush = 1 << 24;
  warpdiff::u64 mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  __asm__ volatile("msr fpcr, %0" : : "r"(flush ? mode | kFlush : mode & ~kFlush));
#else
#error "the cpu backends need x86-64 or AArch64"
#endif
}

// `assert` and `abort` end the launch, not the process: the module's own definitions come first.
extern "C" void __assert_fail(const char* condition, const char* file, unsigned line,
                              const char*) noexcept {
  char message[512];
  snprintf(message, sizeof message, "assertion `%s` failed", condition);
  warpdiff::stop(warpdiff::Wait::trap, message, {file, line});
}

extern "C" void abort() noexcept { warpdiff::stop(warpdiff::Wait::trap, "the kernel aborted", {}); }
#endif

#endif
