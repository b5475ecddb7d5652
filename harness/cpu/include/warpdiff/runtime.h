// A GPU thread's state, and its calls into the scheduler. `src/run/abi.rs` declares the same structs.
//
// The threads of a block take turns on one OS thread. So a thread-local variable belongs to the
// block, and what belongs to one GPU thread is put back each time that thread resumes.
#ifndef WARPDIFF_RUNTIME_H
#define WARPDIFF_RUNTIME_H

#include "vectors.h"

// To a kernel these are constants, as on a GPU, so it reads them once and tells no sanitizer. One call
// finds all four. runtime.cpp defines and changes them.
#define WARPDIFF_BUILTIN __thread __attribute__((__visibility__("hidden"), __tls_model__("local-dynamic")))
#ifdef WARPDIFF_RUNTIME
WARPDIFF_BUILTIN uint3 threadIdx, blockIdx;
WARPDIFF_BUILTIN dim3 blockDim, gridDim;
#else
extern const WARPDIFF_BUILTIN uint3 threadIdx, blockIdx;
// These must have no initialiser here, even a weak one: g++ would fold it into a `const` local.
extern const WARPDIFF_BUILTIN dim3 blockDim, gridDim;
#endif

namespace warpdiff {

// A line of the user's source. As a default argument, `CallSite site = here()` is the caller's.
struct CallSite {
  const char* file;
  unsigned line;
};

constexpr CallSite here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
  return {file, line};
}

enum class Wait : unsigned { barrier, masked, converged, yield, step, trap, undefined, unsupported, halt };

enum class AccessKind : unsigned char {
  read,
  write,
  volatile_read,
  volatile_write,
  uncached_write,
  atomic_load,
  atomic_store,
  atomic_exchange,
  atomic_update,
  atomic_conditional,
};

// The threads for which an atomic is one, or a fence orders accesses. The system is one device.
enum class Scope : unsigned char { thread, warp, block, device };

// A drain waits for the accesses that are under way, and writes no cache back.
enum class Fence : unsigned char { none, acquire, release, both, drain };

// What an atomic or a fence promises.
struct Ordering {
  Scope scope;
  Fence fence;
};

// `order` is `__ATOMIC_RELAXED` or one of its kin.
constexpr Ordering ordering(Scope scope, int order = __ATOMIC_RELAXED) {
  return {scope, order == __ATOMIC_RELAXED   ? Fence::none
                 : order <= __ATOMIC_ACQUIRE ? Fence::acquire
                 : order == __ATOMIC_RELEASE ? Fence::release
                                             : Fence::both};
}

enum class Operation : unsigned { none, sync, shuffle, vote, match, reduce, active };

// One level of a thread's position: a number from the source in the upper half of the key, and a
// count in the lower. Positions are compared from the outermost level in.
struct PositionLevel {
  u64 key;
  PositionLevel* parent;
};

struct WaitRequest {
  Wait wait;
  Operation operation;
  u64 mask, value;
  const PositionLevel* scope;
  const char* what;
  CallSite site;
  u64 members, votes, same_mask;
  const u64* values;
};

struct BlockContext {
  uint3 grid_dim, block_dim, index;
  unsigned dynamic_shared_size;
  char* dynamic_shared;
  char *static_shared, *static_shared_end;
  const void* const* args;
  void (*kernel)();
  u64 poison;
  void (*wait)(const void* fiber, WaitRequest*);
  const void* ticket;
  void (*take_turn)(const void* ticket);
  const void* printed;
  int (*print)(const void* printed, const char* format, void* arguments, u64 (*next)(void*, size_t, bool));
  unsigned* marks;
  mutable bool polled_global, changed_global;
  bool has_waited;
  mutable unsigned last_waited;
};

struct ThreadStart {
  const BlockContext* block;
  const void* fiber;
  uint3 index;
  unsigned rank, count;
};

struct Thread {
  const BlockContext* block;
  const void* fiber;
  PositionLevel* scope;
  // The rank of the first thread of its row, and the `threadIdx.x` before which its fiber stops.
  unsigned row, end;
  unsigned polls;
};

inline __thread Thread* self;

WARPDIFF_INLINE unsigned rank() { return self->row + threadIdx.x; }
WARPDIFF_INLINE int lane() { return rank() % warpSize; }

inline char& dynamic_shared() { return *self->block->dynamic_shared; }

inline bool is_shared(const volatile void* address) {
  const BlockContext& block = *self->block;
  return uintptr_t(address) - uintptr_t(block.dynamic_shared) < block.dynamic_shared_size ||
         (address >= block.static_shared && address < block.static_shared_end);
}

// These are in runtime.cpp.

// Lets the other threads run until the scheduler has answered.
WaitRequest wait(Wait, Operation, u64 mask, u64 value, const char* what, CallSite) noexcept;
// Makes the first of the threads the running one, and gives the address of `threadIdx`.
uint3* begin_threads(const ThreadStart&, Thread*) noexcept;
void end_threads() noexcept;
// Comes before each atomic or volatile access to global memory, which may read another block's
// write. It waits for this block's turn; see `src/run/turns.rs`. It is never inlined, so that a
// module which lacks it is known to take no turns.
extern "C" __attribute__((__noinline__)) void warpdiff_before_global_poll() noexcept;
u64 begin_atomic(const volatile void* address, size_t size, AccessKind, Ordering) noexcept;
bool end_atomic(volatile void* address, size_t size, u64 old, u64 value) noexcept;
void fence(Ordering) noexcept;
// Notes that a statement was reached, in a build for coverage.
void mark(unsigned index) noexcept;
// Copies from or to global memory, past the cache that is not coherent.
void copy_uncached(void* to, const void* from, size_t size, AccessKind) noexcept;

template <size_t Size>
using Word = std::conditional_t<Size == 1, uint8_t, std::conditional_t<Size == 2, uint16_t,
                                std::conditional_t<Size == 4, uint32_t, uint64_t>>>;

// Replaces a value with a function of it, atomically, and returns the old one.
template <class T, class F>
T update(T* address, AccessKind access, Ordering ordering, F change) {
  using Bits = Word<sizeof(T)>;
  for (;;) {
    Bits old = begin_atomic(address, sizeof(T), access, ordering);
    Bits value = bits_as<Bits>(T(change(bits_as<T>(old))));
    if (end_atomic(address, sizeof(T), old, value)) return bits_as<T>(old);
  }
}

template <class T>
T atomic_load(const volatile T* address, Ordering ordering) {
  return bits_as<T>(Word<sizeof(T)>(begin_atomic(address, sizeof(T), AccessKind::atomic_load, ordering)));
}

template <class T>
T swap_if(T* address, T expected, T value, Ordering ordering) {
  using Bits = Word<sizeof(T)>;
  return update(address, AccessKind::atomic_conditional, ordering,
                [=](T old) { return bits_as<Bits>(old) == bits_as<Bits>(expected) ? value : old; });
}

// The same in the manner of C++: `expected` gets the old value.
template <class T>
bool compare_exchange(T* address, T* expected, T value, Ordering ordering) {
  using Bits = Word<sizeof(T)>;
  const T wanted = *expected, old = swap_if(address, wanted, value, ordering);
  const bool swapped = bits_as<Bits>(old) == bits_as<Bits>(wanted);
  if (!swapped) *expected = old;
  return swapped;
}

// Ends the launch with a fault.
[[noreturn]] inline void stop(Wait why, const char* message, CallSite site) {
  for (;;) wait(why, Operation::none, 0, 0, message, site);
}

inline void yield() { wait(Wait::yield, Operation::none, 0, 0, "", {}); }

// What follows is put into the user's source by `src/compile/rewrite/flow.rs`.

// An iteration of a loop that may be waiting for another thread.
constexpr void poll() {
  if (!__builtin_is_constant_evaluated() && self && ++self->polls % 256 == 0) yield();
}

// The start of a statement. Each call or collective in it then adds 2 to the count, which leaves
// the odd counts for conditional operands.
WARPDIFF_INLINE void at(u64 statement) { self->scope->key = statement << 32; }

// Adds a level to the thread's position for as long as it lives.
struct NestedLevel : PositionLevel {
  explicit NestedLevel(u64 number = 0) : PositionLevel{number << 32, self->scope} { self->scope = this; }
  NestedLevel(const NestedLevel&) = delete;
  ~NestedLevel() { self->scope = parent; }
};

// The body of a function.
struct Call : NestedLevel {
  Call() { parent->key += 2; }
};

// An operand of `?:`, `&&` or `||`, which only some lanes evaluate. It takes the odd count between
// the calls before it and those after it, and then restores the count, so that it is the same as
// in the lanes that skipped the operand.
struct Operand : NestedLevel {
  explicit Operand(u64 number) : NestedLevel(number) { ++parent->key; }
  ~Operand() { --parent->key; }
};

struct Loop {
  NestedLevel iterations, statements;
};

// However an iteration ends, the loop's step and condition belong to the next.
struct Iteration {
  ~Iteration() {
    self->scope->key = 0;
    ++self->scope->parent->key;
  }
};

}  // namespace warpdiff

#define WARPDIFF_SITE warpdiff::CallSite site = warpdiff::here()

[[noreturn]] inline void __trap(WARPDIFF_SITE) {
  warpdiff::stop(warpdiff::Wait::trap, "the kernel trapped", site);
}

[[noreturn]] inline void __brkpt(WARPDIFF_SITE) { __trap(site); }

#define __builtin_trap() __trap()

inline void __nanosleep(unsigned) { warpdiff::yield(); }

// The host's nanoseconds stand in for cycles.
inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

#if WARPDIFF_HIP
inline long long wall_clock64() { return clock64(); }
inline unsigned __lane_id() { return warpdiff::lane(); }
#endif

#endif
