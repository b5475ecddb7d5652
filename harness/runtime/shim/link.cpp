// The host code's end of the connection. Each thread has a socket of its own, and bytes travel
// through a file in memory, the window. The kernel copies them, so a bad pointer is only an error.

#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <unwind.h>

bool is_hosted;
PER_THREAD bool is_host_thread;

// Set while warpdiff serves the hosted code's other threads.
extern "C" {
__attribute__((visibility("default"))) int warpdiff_serving;
}

namespace {

// cudaErrorCudartUnloading and hipErrorDeinitialized.
const Word UNLOADING = 4;

char address[64];
pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;
// Nothing more is said on it after the greeting. It closes when the process ends.
int lifeline = -1;
int window = -1;
Word process_number;
// Whether this is a fork of a process that had used the runtime.
bool is_fork;
// Whether the main thread has called `pthread_exit`. The process then ends with its last thread.
bool has_main_ended;
pthread_key_t thread_end;
PER_THREAD int thread_socket = -1;

[[noreturn]] void lost() {
  // The worker has a fault to report, and must not be ended under it.
  while (is_hosted && !is_fork) pause();
  dprintf(2, "warpdiff's runtime can't be reached: start this program with `warpdiff exec`\n");
  _exit(125);
}

// These are system calls, since pages.cpp takes the C library's names for its own.
void transfer(long call, int socket, const void* message, size_t size) {
  for (size_t done = 0; done < size;) {
    const long count = syscall(call, socket, (const char*)message + done, size - done, MSG_NOSIGNAL, 0L, 0L);
    if (count > 0) done += count;
    else if (count == 0 || errno != EINTR) lost();
  }
}

int dial(const char* name) {
  sockaddr_un to = {AF_UNIX, {}};
  const int length = snprintf(to.sun_path + 1, sizeof to.sun_path - 1, "%s", name);
  const int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  while (connect(socket, (sockaddr*)&to, offsetof(sockaddr_un, sun_path) + 1 + length))
    if (errno != EINTR) lost();
  return socket;
}

// Lets warpdiff run a callback that the host code is waiting for without any call.
void* offer_idle_thread(void*) {
  while (!__atomic_load_n(&has_main_ended, __ATOMIC_RELAXED)) {
    usleep(50000);
    if (is_served()) converse({IDLE});
  }
  return nullptr;
}

void start_idle_thread() {
  sigset_t others, before;
  sigfillset(&others);
  const int faults[] = {SIGSEGV, SIGBUS, SIGTRAP};
  for (int fault : faults) sigdelset(&others, fault);
  pthread_sigmask(SIG_SETMASK, &others, &before);
  pthread_t thread;
  if (!pthread_create(&thread, nullptr, offer_idle_thread, nullptr)) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// Greets warpdiff, which answers with this process's number and the window.
void join() {
  lifeline = dial(address);
  const Event hello = {HELLO, {is_fork}};
  transfer(SYS_sendto, lifeline, &hello, sizeof hello);
  iovec number = {&process_number, sizeof process_number};
  alignas(cmsghdr) char rights[CMSG_SPACE(sizeof window)];
  msghdr message = {nullptr, 0, &number, 1, rights, sizeof rights, 0};
  ssize_t count;
  do count = recvmsg(lifeline, &message, MSG_CMSG_CLOEXEC);
  while (count < 0 && errno == EINTR);
  if (count != sizeof process_number || !CMSG_FIRSTHDR(&message)) lost();
  memcpy(&window, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof window);
  if (is_fork) return;
  catch_faults();
  start_idle_thread();
}

int own_socket() {
  if (thread_socket < 0) {
    pthread_mutex_lock(&joining);
    if (lifeline < 0) join();
    pthread_mutex_unlock(&joining);
    char name[sizeof address + 24];
    snprintf(name, sizeof name, "%s-%lu", address, process_number);
    thread_socket = dial(name);
    pthread_setspecific(thread_end, &thread_socket);
  }
  return thread_socket;
}

void hang_up() {
  if (thread_socket >= 0) close(thread_socket);
  thread_socket = -1;
}

void thread_ended(void*) {
  hang_up();
  if (syscall(SYS_gettid) == getpid()) __atomic_store_n(&has_main_ended, true, __ATOMIC_RELAXED);
}

void forked() {
  joining = PTHREAD_MUTEX_INITIALIZER;
  if (lifeline < 0) return;
  hang_up();
  close(lifeline);
  lifeline = -1;
  is_fork = true;
}

void exiting(int status, void*) {
  if (lifeline < 0 || !is_served()) return;
  Event event = {EXITING, {(Word)status}};
  trace(event, (Word)__builtin_return_address(0));
  converse(event);
}

// The handler is among the first to be registered, and so runs after the program's destructors.
__attribute__((constructor)) void start() {
  pthread_key_create(&thread_end, thread_ended);
  pthread_atfork(nullptr, nullptr, forked);
  on_exit(exiting, nullptr);
  if (const char* given = getenv("WARPDIFF_RUNTIME")) {
    snprintf(address, sizeof address, "%s", given);
    // As on a terminal, so that what it printed is not lost when it is stopped.
    setvbuf(stdout, nullptr, _IOLBF, 0);
  }
}

// Calls `use` on the first bytes of the window.
template <class Use>
Word with_window(Word size, Use use) {
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_SHARED, window, 0);
  if (bytes == MAP_FAILED) return 0;
  const Word result = use((const char*)bytes);
  munmap(bytes, size);
  return result;
}

Word obey(const Request& request, const Event& event, const char* called, Word& is_done) {
  const Word* value = request.values;
  switch (request.kind) {
    case READ: return syscall(SYS_pwrite64, window, value[0], value[1], 0L);
    case WRITE: return syscall(SYS_pread64, window, value[0], value[1], 0L);
    case MAP: return (Word)mmap(nullptr, value[1], PROT_READ | PROT_WRITE, MAP_SHARED, window, value[0]);
    // The addresses stay taken, so that a stale pointer can't come to mean other memory.
    case UNMAP: return (Word)mmap((void*)value[0], value[1], PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    case PROTECT: return protect(value[0], value[1], value[2]);
    case INVOKE: {
      typedef Word Function(Word, Word, Word, Word, Word, Word);
      return ((Function*)value[0])(value[1], value[2], value[3], value[4], value[5], value[6]);
    }
    case PRINT: return with_window(value[0], [&](const char* text) { return fwrite(text, 1, value[0], stdout); });
    case SYMBOL: return with_window(value[0], [](const char* name) { return (Word)vendor_symbol(name); });
    case FORWARD: {
      void* function = called ? vendor_symbol(called) : nullptr;
      is_done = function != nullptr;
      return function ? call_with(function, event.arguments) : 0;
    }
    default: lost();
  }
}

struct Tracing {
  Event& event;
  Word innermost;
  int count;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  Tracing& tracing = *(Tracing*)data;
  int is_exact = 0;
  const Word at = _Unwind_GetIPInfo(context, &is_exact);
  if (at && (tracing.count || at == tracing.innermost)) tracing.event.frames[tracing.count++] = at - !is_exact;
  return tracing.count < FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

bool is_served() {
  return !is_hosted || is_host_thread || __atomic_load_n(&warpdiff_serving, __ATOMIC_SEQ_CST);
}

Word converse(const Event& event, const char* called) {
  const int error = errno, socket = own_socket();
  transfer(SYS_sendto, socket, &event, sizeof event);
  for (Request request;;) {
    transfer(SYS_recvfrom, socket, &request, sizeof request);
    if (request.kind == RESUME) return errno = error, request.values[0];
    Event answer = {ANSWER};
    answer.values[0] = obey(request, event, called, answer.values[1]);
    // A callback has forked, and this is the child, which has nowhere to return to.
    if (thread_socket != socket || (is_fork && request.kind == INVOKE)) _exit(0);
    transfer(SYS_sendto, socket, &answer, sizeof answer);
  }
}

void trace(Event& event, Word innermost) {
  Tracing tracing = {event, innermost, 0};
  _Unwind_Backtrace(add_frame, &tracing);
}

// Every export comes here, with its argument registers and the address of its return address.
EXPORT Word warpdiff_enter(Export called, const char* name, const Word* registers, const Word* stack) {
  Event event = {CALL, {called.api, called.major, called.row}};
  memcpy(event.arguments, registers, REGISTERS * sizeof(Word));
  memcpy(event.arguments + REGISTERS, stack + 1, STACK_WORDS * sizeof(Word));
  // Until ROCm 7 the runtime has hiprtc's functions too. They need no GPU, so the real ones serve.
  if (void* own = called.major && !strncmp(name, "hiprtc", 6) ? vendor_symbol(name) : nullptr) {
    return call_with(own, event.arguments);
  }
  // A major version of 0 marks the library that only watches the vendor's own.
  if (!called.major) {
    if (void* own = vendor_depth ? vendor_symbol(name) : nullptr) return call_with(own, event.arguments);
    event.values[1] = vendor_major(called.api);
  }
  if (!is_served()) return UNLOADING;
  trace(event, stack[0]);
  return converse(event, name);
}

// Has warpdiff told of the exit before the handlers that there are now have run.
EXPORT void warpdiff_add_exit_handler() { on_exit(exiting, nullptr); }

// Makes this the thread on which warpdiff runs host code in its own process. It never returns.
EXPORT void warpdiff_host(const char* at) {
  snprintf(address, sizeof address, "%s", at);
  is_hosted = is_host_thread = true;
  for (;;) converse({READY});
}
