// The part of every module that is not instrumented: the calls into the scheduler, atomics, and the
// functions that the compiler's instrumentation calls. No sanitizer library is linked.
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <limits>
#include <type_traits>
#include <utility>

#define WARPDIFF_RUNTIME
#include "casts.h"
#include "runtime.h"

#define WARPDIFF_FRAME __builtin_frame_address(0)

// The sanitizer's functions, which are null unless the run is sanitized. A result of true ends the launch.
struct SanitizerHooks {
  bool (*access)(const volatile void* address, size_t size, warpdiff::AccessKind, const void* frame);
  bool (*atomic)(const volatile void* address, size_t size, warpdiff::AccessKind, warpdiff::Ordering,
                 const void* frame);
  void (*fence)(warpdiff::Ordering);
  bool (*misaligned)(const void* address, size_t alignment, const char* type, const void* frame);
  bool (*shift)(long long count, unsigned width, const void* frame);
};

extern "C" {
__attribute__((visibility("default"))) SanitizerHooks warpdiff_hooks;
void* __real_memmove(void*, const void*, size_t);
void* __real_memset(void*, int, size_t);
}

namespace warpdiff {

WaitRequest wait(Wait wait, Operation operation, u64 mask, u64 value, const char* what,
             CallSite site) noexcept {
  Thread* thread = self;
  if (wait == Wait::converged) thread->scope->key += 2;
  WaitRequest request{wait, operation, mask, value, thread->scope, what, site, 0, 0, 0, nullptr};
  const uint3 index = threadIdx;
  thread->block->last_waited = rank();
  thread->end = 0;
  thread->block->wait(thread->fiber, &request);
  self = thread;
  threadIdx = index;
  return request;
}

uint3* begin_threads(const ThreadStart& start, Thread* thread) noexcept {
  const BlockContext& block = *start.block;
  threadIdx = start.index;
  blockIdx = block.index;
  blockDim = block.block_dim;
  gridDim = block.grid_dim;
  self = thread;
  return &threadIdx;
}

void end_threads() noexcept { self = nullptr; }

void warpdiff_before_global_poll() noexcept {
  const BlockContext& block = *self->block;
  // The sanitizer must see this thread's last store before another block can overwrite it.
  if (warpdiff_hooks.fence) warpdiff_hooks.fence({Scope::thread, Fence::none});
  block.take_turn(block.ticket);
  block.polled_global = true;
}

namespace {

WARPDIFF_INLINE void halt_if(bool fatal) {
  if (fatal) stop(Wait::halt, "", {});
}

// The frame's address is taken only after the test, so that an unsanitized run sets up no frame.
#define WARPDIFF_REPORT(address, size, kind)                                          \
  if (__builtin_expect(warpdiff_hooks.access != nullptr, 0))                         \
  warpdiff::halt_if(warpdiff_hooks.access(address, size, kind, WARPDIFF_FRAME))

// Old kernels rely on the lanes of a warp taking each volatile access to shared memory together.
void before_volatile(const volatile void* address) {
  if (!self) return;
  if (is_shared(address)) {
    wait(Wait::step, Operation::none, 0, 0, "", {});
  } else {
    warpdiff_before_global_poll();
  }
}

template <class T>
bool replace(volatile void* address, u64 old, u64 value) {
  T expected = old;
  return __atomic_compare_exchange_n(static_cast<volatile T*>(address), &expected, T(value), false,
                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

}  // namespace

u64 begin_atomic(const volatile void* address, size_t size, AccessKind access, Ordering ordering) noexcept {
  if (self && !is_shared(address)) warpdiff_before_global_poll();
  if (warpdiff_hooks.atomic) halt_if(warpdiff_hooks.atomic(address, size, access, ordering, WARPDIFF_FRAME));
  switch (size) {
    case 1: return *static_cast<const volatile uint8_t*>(address);
    case 2: return *static_cast<const volatile uint16_t*>(address);
    case 4: return *static_cast<const volatile uint32_t*>(address);
    default: return *static_cast<const volatile uint64_t*>(address);
  }
}

bool end_atomic(volatile void* address, size_t size, u64 old, u64 value) noexcept {
  if (old == value) return true;
  if (self && !is_shared(address)) self->block->changed_global = true;
  switch (size) {
    case 1: return replace<uint8_t>(address, old, value);
    case 2: return replace<uint16_t>(address, old, value);
    case 4: return replace<uint32_t>(address, old, value);
    default: return replace<uint64_t>(address, old, value);
  }
}

void copy_uncached(void* to, const void* from, size_t size, AccessKind access) noexcept {
  const void* address = access == AccessKind::uncached_write ? to : from;
  if (uintptr_t(address) % size && warpdiff_hooks.misaligned) {
    halt_if(warpdiff_hooks.misaligned(address, size, "vector", WARPDIFF_FRAME));
  }
  warpdiff_before_global_poll();
  WARPDIFF_REPORT(address, size, access);
  __real_memmove(to, from, size);
}

void mark(unsigned index) noexcept {
  unsigned* marks = self ? self->block->marks : nullptr;
  // Blocks share these words, so a store each time would be slow.
  if (marks && !__atomic_load_n(marks + index, __ATOMIC_RELAXED)) __atomic_store_n(marks + index, 1, __ATOMIC_RELAXED);
}

void fence(Ordering ordering) noexcept {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (warpdiff_hooks.fence) warpdiff_hooks.fence(ordering);
}

}  // namespace warpdiff

using warpdiff::AccessKind;

// What -fsanitize=thread calls.

#define WARPDIFF_HOOK extern "C" void

// Clang's -fsanitize=alignment passes over copies of structs, such as a float4. What is left of
// the copy still says how it took the address to be aligned.
#ifdef __clang__
#define WARPDIFF_ALIGNED(address, alignment)                                       \
  if (uintptr_t(address) % (alignment) && warpdiff_hooks.misaligned)               \
  warpdiff::halt_if(warpdiff_hooks.misaligned(address, alignment, "vector", WARPDIFF_FRAME))
#else
#define WARPDIFF_ALIGNED(address, alignment)
#endif

#define WARPDIFF_ACCESS(prefix, kind, size, alignment)           \
  WARPDIFF_HOOK prefix##kind##size(void* address) {              \
    WARPDIFF_ALIGNED(address, alignment);                        \
    WARPDIFF_REPORT(address, size, AccessKind::kind);                 \
  }                                                              \
  WARPDIFF_HOOK prefix##volatile_##kind##size(void* address) {   \
    warpdiff::before_volatile(address);                          \
    WARPDIFF_REPORT(address, size, AccessKind::volatile_##kind);      \
  }

#define WARPDIFF_ACCESSES(size)                              \
  WARPDIFF_ACCESS(__tsan_, read, size, size < 8 ? size : 8)  \
  WARPDIFF_ACCESS(__tsan_, write, size, size < 8 ? size : 8) \
  WARPDIFF_ACCESS(__tsan_unaligned_, read, size, 1)          \
  WARPDIFF_ACCESS(__tsan_unaligned_, write, size, 1)

WARPDIFF_ACCESSES(1)
WARPDIFF_ACCESSES(2)
WARPDIFF_ACCESSES(4)
WARPDIFF_ACCESSES(8)
WARPDIFF_ACCESSES(16)

WARPDIFF_HOOK __tsan_read_range(void* address, size_t size) { WARPDIFF_REPORT(address, size, AccessKind::read); }
WARPDIFF_HOOK __tsan_write_range(void* address, size_t size) { WARPDIFF_REPORT(address, size, AccessKind::write); }
WARPDIFF_HOOK __tsan_init() {}
WARPDIFF_HOOK __tsan_func_entry(void*) {}
WARPDIFF_HOOK __tsan_func_exit() {}
WARPDIFF_HOOK __tsan_vptr_read(void*) {}
WARPDIFF_HOOK __tsan_vptr_update(void*, void*) {}
WARPDIFF_HOOK __tsan_atomic_signal_fence(int) {}

// The compiler's own atomics, as HIP code uses them. Their scope is the system.
#define WARPDIFF_ORDERING warpdiff::ordering(warpdiff::Scope::device, order)

WARPDIFF_HOOK __tsan_atomic_thread_fence(int order) { warpdiff::fence(WARPDIFF_ORDERING); }

#define WARPDIFF_UPDATE(bits, T, name, access, result)                                                     \
  extern "C" T __tsan_atomic##bits##_##name(T* address, T value, int order) {                              \
    return warpdiff::update(address, AccessKind::access, WARPDIFF_ORDERING, [=](T old) { return result; }); \
  }

#define WARPDIFF_EXCHANGE(bits, T, strength)                                                               \
  extern "C" int __tsan_atomic##bits##_compare_exchange_##strength(T* address, T* expected, T value,       \
                                                                   int order, int) {                       \
    return warpdiff::compare_exchange(address, expected, value, WARPDIFF_ORDERING);                        \
  }

#define WARPDIFF_ATOMICS(bits, T)                                                                          \
  WARPDIFF_UPDATE(bits, T, store, atomic_store, value)                                                     \
  WARPDIFF_UPDATE(bits, T, exchange, atomic_exchange, value)                                               \
  WARPDIFF_UPDATE(bits, T, fetch_add, atomic_update, old + value)                                          \
  WARPDIFF_UPDATE(bits, T, fetch_sub, atomic_update, old - value)                                          \
  WARPDIFF_UPDATE(bits, T, fetch_and, atomic_update, old & value)                                          \
  WARPDIFF_UPDATE(bits, T, fetch_or, atomic_update, old | value)                                           \
  WARPDIFF_UPDATE(bits, T, fetch_xor, atomic_update, old ^ value)                                          \
  WARPDIFF_UPDATE(bits, T, fetch_nand, atomic_update, ~(old & value))                                      \
  WARPDIFF_EXCHANGE(bits, T, strong)                                                                       \
  WARPDIFF_EXCHANGE(bits, T, weak)                                                                         \
  extern "C" T __tsan_atomic##bits##_load(T* address, int order) {                                         \
    return warpdiff::atomic_load(address, WARPDIFF_ORDERING);                                              \
  }                                                                                                        \
  extern "C" T __tsan_atomic##bits##_compare_exchange_val(T* address, T expected, T value, int order, int) { \
    return warpdiff::swap_if(address, expected, value, WARPDIFF_ORDERING);                                 \
  }

WARPDIFF_ATOMICS(8, uint8_t)
WARPDIFF_ATOMICS(16, uint16_t)
WARPDIFF_ATOMICS(32, uint32_t)
WARPDIFF_ATOMICS(64, uint64_t)

// A variadic argument, as the host asks for it: a `double`, or an integer or a pointer of this size.
static warpdiff::u64 next_argument(void* arguments, size_t size, bool is_float) {
  va_list& list = *static_cast<va_list*>(arguments);
  if (is_float) return warpdiff::bits_as<warpdiff::u64>(va_arg(list, double));
  return size == 4 ? va_arg(list, unsigned) : va_arg(list, warpdiff::u64);
}

// The linker sends the module's calls of `printf` here, so that blocks print in a fixed order.
extern "C" int __wrap_printf(const char* format, ...) {
  va_list list;
  va_start(list, format);
  const warpdiff::BlockContext* block = warpdiff::self ? warpdiff::self->block : nullptr;
  const int length = block ? block->print(block->printed, format, &list, next_argument) : vprintf(format, list);
  va_end(list);
  return length;
}

// So it does with these three. Newer clangs call the second names.

#define WARPDIFF_COPY(name)                                           \
  extern "C" void* name(void* to, const void* from, size_t size) {    \
    WARPDIFF_REPORT(from, size, AccessKind::read);                         \
    WARPDIFF_REPORT(to, size, AccessKind::write);                          \
    return __real_memmove(to, from, size);                            \
  }

#define WARPDIFF_FILL(name)                                           \
  extern "C" void* name(void* to, int byte, size_t size) {            \
    WARPDIFF_REPORT(to, size, AccessKind::write);                          \
    return __real_memset(to, byte, size);                             \
  }

WARPDIFF_COPY(__wrap_memcpy)
WARPDIFF_COPY(__wrap_memmove)
WARPDIFF_FILL(__wrap_memset)
WARPDIFF_COPY(__tsan_memcpy)
WARPDIFF_COPY(__tsan_memmove)
WARPDIFF_FILL(__tsan_memset)

// What the checks of -fsanitize=undefined call. Both compilers lay their data out alike.

namespace {

struct Location {
  const char* file;
  unsigned line, column;
};

struct Type {
  static constexpr uint16_t kInteger = 0;
  // `info` is a float's width. For an integer it is twice the width's logarithm, plus one if signed.
  uint16_t kind, info;
  char name[1];

  unsigned width() const { return 1u << (info >> 1); }

  long long value(uintptr_t handle) const {
    if (width() > 64) return *reinterpret_cast<const long long*>(handle);
    unsigned spare = info & 1 ? 64 - width() : 0;
    return static_cast<long long>(handle << spare) >> spare;
  }
};

struct Shift {
  Location location;
  const Type *shifted, *count;
};

struct Mismatch {
  Location location;
  const Type* type;
  unsigned char log_alignment;
};

struct Conversion {
  Location location;
  const Type *from, *to;
};

// Whether this compiler's own conversion happens to give the GPU's result.
template <class T, class F>
bool converts_alike(F value) {
  volatile F unknown = value;
  volatile T host = T(unknown);
  return host == warpdiff::converted<T>(value);
}

template <class F>
bool converts_alike(F value, const Type& to) {
  const bool is_signed = to.info & 1;
  switch (to.kind == Type::kInteger ? to.width() : 0) {
    case 8: return is_signed ? converts_alike<int8_t>(value) : converts_alike<uint8_t>(value);
    case 16: return is_signed ? converts_alike<int16_t>(value) : converts_alike<uint16_t>(value);
    case 32: return is_signed ? converts_alike<int32_t>(value) : converts_alike<uint32_t>(value);
    case 64: return is_signed ? converts_alike<int64_t>(value) : converts_alike<uint64_t>(value);
    default: return false;
  }
}

[[noreturn]] void undefined(const Location* at, const char* message) {
  warpdiff::stop(warpdiff::Wait::undefined, message, {at->file, at->line});
}

}  // namespace

WARPDIFF_HOOK __ubsan_handle_shift_out_of_bounds(const Shift* data, uintptr_t, uintptr_t count) {
  if (!warpdiff_hooks.shift) return;
  warpdiff::halt_if(warpdiff_hooks.shift(data->count->value(count), data->shifted->width(), WARPDIFF_FRAME));
}

WARPDIFF_HOOK __ubsan_handle_type_mismatch_v1(const Mismatch* data, const void* address) {
  if (!warpdiff_hooks.misaligned) return;
  size_t alignment = size_t(1) << data->log_alignment;
  warpdiff::halt_if(warpdiff_hooks.misaligned(address, alignment, data->type->name, WARPDIFF_FRAME));
}

// A value is out of range in a conversion that the rewriting did not reach. With or without the
// sanitizers, the launch goes on only if the result is the GPU's all the same.
WARPDIFF_HOOK __ubsan_handle_float_cast_overflow(const Conversion* data, uintptr_t bits) {
  using warpdiff::bits_as;
  const unsigned width = data->from->info;
  if (!warpdiff::self || (width == 32 && converts_alike(bits_as<float>(uint32_t(bits)), *data->to)) ||
      (width == 64 && converts_alike(bits_as<double>(bits), *data->to))) {
    return;
  }
  char message[320];
  snprintf(message, sizeof message,
           "a value is out of range for %.80s, and the cpu backends can't make this conversion saturate as a GPU "
           "does. Write a cast, or run it on %s",
           data->to->name, WARPDIFF_HIP ? "`sim:gfx942` or `hip`" : "`cuda`");
  warpdiff::stop(warpdiff::Wait::unsupported, message, {data->location.file, data->location.line});
}

// The host can't go on after these three, so they are reported with or without the sanitizers.

WARPDIFF_HOOK __ubsan_handle_divrem_overflow(const Location* at, uintptr_t, uintptr_t) {
  undefined(at, "an integer is divided by zero");
}

WARPDIFF_HOOK __ubsan_handle_missing_return(const Location* at) {
  undefined(at, "this function ends without returning a value");
}

WARPDIFF_HOOK __ubsan_handle_builtin_unreachable(const Location* at) {
  undefined(at, "a place that was declared unreachable is reached");
}
