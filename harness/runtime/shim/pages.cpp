// The host's own accesses to protected pages, and its crashes.

#include "shim.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <ucontext.h>

namespace {

const greg_t TRAP_FLAG = 0x100, ERROR_IS_WRITE = 2;
enum Manner : Word { IS_WRITE = 1, IS_ATOMIC = 2, IS_INSTRUCTION = 4 };
// An instruction that faults this often without ending is refused for some other reason.
const int MOST_RETRIES = 1000;

// These cover every page that was ever protected, and perhaps more. warpdiff knows exactly.
struct Range {
  Word start, end;
} watched[256];
int watched_count;

struct sigaction previous[NSIG];
// How many faults the instruction that is being stepped has had.
PER_THREAD int retries;
PER_THREAD bool is_tracing;

bool is_watched(Word start, Word size) {
  for (int i = __atomic_load_n(&watched_count, __ATOMIC_ACQUIRE); i--;)
    if (start < watched[i].end && watched[i].start < start + size) return true;
  return false;
}

void watch(Word start, Word end) {
  for (int i = 0; i < watched_count; i++) {
    Range& range = watched[i];
    if ((start <= range.end && range.start <= end) || i + 1 == sizeof watched / sizeof *watched) {
      if (start < range.start) range.start = start;
      if (end > range.end) range.end = end;
      return;
    }
  }
  watched[watched_count] = {start, end};
  __atomic_add_fetch(&watched_count, 1, __ATOMIC_RELEASE);
}

// Whether it has the `lock` prefix, or is an `xchg`, which needs none.
bool is_atomic(const uint8_t* code) {
  while (*code == 0x66 || *code == 0xf2 || *code == 0xf3 || (*code & 0xf0) == 0x40) code++;
  return *code == 0xf0 || *code == 0x86 || *code == 0x87;
}

Word tell(Event event, Word instruction) {
  is_tracing = true;
  trace(event, instruction);
  is_tracing = false;
  return converse(event);
}

// Does what would have been done without the shim.
void pass_on(int number, siginfo_t* info, void* context) {
  const struct sigaction& action = previous[number];
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    signal(number, SIG_DFL);
    raise(number);
  } else if (action.sa_flags & SA_SIGINFO) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
}

void on_signal(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (number == SIGTRAP && retries) {
    retries = 0;
    registers[REG_EFL] &= ~TRAP_FLAG;
    converse({TOUCH_ENDED});
    return;
  }
  // The stack may be too damaged to trace.
  if (!is_tracing && is_served()) {
    const Word address = (Word)info->si_addr, at = registers[REG_RIP];
    const Word manner = IS_INSTRUCTION | (registers[REG_ERR] & ERROR_IS_WRITE ? IS_WRITE : 0);
    const bool may_be_ours = number == SIGSEGV && info->si_code == SEGV_ACCERR && is_watched(address, 1) &&
                             address != at && retries < MOST_RETRIES;
    if (may_be_ours && tell({TOUCH, {address, 1, manner | (is_atomic((uint8_t*)at) ? IS_ATOMIC : 0)}}, at)) {
      retries++;
      registers[REG_EFL] |= TRAP_FLAG;
      return;
    }
    // A worker's other threads are warpdiff's own.
    if (!is_hosted || is_host_thread) tell({CRASH, {address, (Word)number, manner}}, at);
  }
  pass_on(number, info, context);
}

void take_signal(int number) {
  struct sigaction ours = {}, before;
  ours.sa_sigaction = on_signal;
  // A callback may run within the handler, and fault in its turn.
  ours.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(number, &ours, &before);
  if (before.sa_sigaction != on_signal) previous[number] = before;
}

// The kernel would answer a protected buffer with EFAULT, and tell nobody.
class Buffers {
  bool is_open = false;

 public:
  void add(const void* start, size_t size, bool is_write, void* caller) {
    if (size && is_watched((Word)start, size) && is_served())
      is_open |= tell({TOUCH, {(Word)start, size, is_write}}, (Word)caller) != 0;
  }
  ~Buffers() {
    if (is_open) converse({TOUCH_ENDED});
  }
};

}  // namespace

void catch_faults() {
  const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
  for (int number : faults) take_signal(number);
}

bool protect(Word address, Word size, int protection) {
  // The program may have set handlers of its own since.
  if (protection != (PROT_READ | PROT_WRITE)) take_signal(SIGSEGV), take_signal(SIGTRAP);
  watch(address, address + size);
  return mprotect((void*)address, size, protection) == 0;
}

// Stands in for a function of the C library, all of whose arguments are words.
#define INTERPOSE(name, buffers_)                                                \
  EXPORT Word shim_##name(Word, Word, Word, Word, Word, Word) __asm__(#name);    \
  Word shim_##name(Word a, Word b, Word c, Word d, Word e, Word f) {             \
    static void* next;                                                           \
    if (!next) next = dlsym(RTLD_NEXT, #name);                                   \
    Buffers buffers;                                                             \
    void* caller = __builtin_return_address(0);                                  \
    buffers_;                                                                    \
    return ((decltype(&shim_##name))next)(a, b, c, d, e, f);                     \
  }
#define ONE(start, size, is_write) buffers.add((void*)(start), size, is_write, caller)
#define MANY(is_write) \
  for (int i = 0; watched_count && i < (int)c; i++) ONE(((iovec*)b)[i].iov_base, ((iovec*)b)[i].iov_len, is_write)

INTERPOSE(read, ONE(b, c, true))
INTERPOSE(pread, ONE(b, c, true))
INTERPOSE(pread64, ONE(b, c, true))
INTERPOSE(recv, ONE(b, c, true))
INTERPOSE(__read_chk, ONE(b, c, true))
INTERPOSE(__pread_chk, ONE(b, c, true))
INTERPOSE(__pread64_chk, ONE(b, c, true))
INTERPOSE(readv, MANY(true))
INTERPOSE(fread, ONE(a, b * c, true))
INTERPOSE(fread_unlocked, ONE(a, b * c, true))
INTERPOSE(__fread_chk, ONE(a, c * d, true))
INTERPOSE(write, ONE(b, c, false))
INTERPOSE(pwrite, ONE(b, c, false))
INTERPOSE(pwrite64, ONE(b, c, false))
INTERPOSE(send, ONE(b, c, false))
INTERPOSE(writev, MANY(false))
INTERPOSE(fwrite, ONE(a, b * c, false))
INTERPOSE(fwrite_unlocked, ONE(a, b * c, false))
