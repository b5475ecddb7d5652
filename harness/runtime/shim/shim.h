// What the shim's files share. The protocol is mirrored in src/serve/wire.rs.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define EXPORT extern "C" __attribute__((visibility("default")))
// Plain thread-local storage would allocate at its first use, which may be in a signal handler.
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

typedef uint64_t Word;

enum { REGISTERS = 6, STACK_WORDS = 16, FRAMES = 32 };

enum EventKind : Word { HELLO, ANSWER, CALL, TOUCH, TOUCH_ENDED, CRASH, IDLE, EXITING, READY };

// What a thread tells warpdiff. It then obeys requests until it is told to resume.
struct Event {
  EventKind kind;
  Word values[3];
  // A call's argument registers, and then the top of its caller's stack.
  Word arguments[REGISTERS + STACK_WORDS];
  // An address within each instruction that led here, the innermost first.
  Word frames[FRAMES];
};

enum RequestKind : Word { RESUME, READ, WRITE, MAP, UNMAP, PROTECT, INVOKE, PRINT, SYMBOL, FORWARD };

struct Request {
  RequestKind kind;
  Word values[1 + REGISTERS];
};

// The row of the table that was called, as the exports put it in one word.
struct Export {
  uint16_t row;
  uint8_t major;
  uint8_t api;
};

// link.cpp
// Whether the host code runs in warpdiff's own process, and this thread is the one that runs it.
extern bool is_hosted;
extern PER_THREAD bool is_host_thread;
// Whether this thread's events are served now.
bool is_served();
// Sends an event, obeys the requests, and gives the value with which it resumes.
Word converse(const Event& event, const char* called = nullptr);
// Fills the frames, from the one that is at `innermost`.
void trace(Event& event, Word innermost);

// pages.cpp
void catch_faults();
bool protect(Word address, Word size, int protection);

// vendor.cpp
// How deep this thread is in the vendor's own library.
extern PER_THREAD int vendor_depth;
void* vendor_symbol(const char* name);
uint8_t vendor_major(uint8_t api);
Word call_with(void* function, const Word* arguments);
