// The vendors' own libraries, to which calls are passed on a real GPU.

#include "shim.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

PER_THREAD int vendor_depth;

namespace {

struct Library {
  const char* prefix;
  const char* file;
  uint8_t oldest, newest;
  uint8_t major;
  void* handle;
};

// The first three are in the order of `Api`.
Library libraries[] = {
    {"cuda", "libcudart", 12, 13},
    {"cu", "libcuda", 1, 1},
    {"hip", "libamdhip64", 5, 7},
    {"hiprtc", "libhiprtc", 5, 7},
};

// The release that the program has loaded, else the newest that can be.
void* open(Library& library) {
  const int modes[] = {RTLD_LAZY | RTLD_NOLOAD, RTLD_LAZY};
  for (int mode : modes) {
    for (int major = library.newest; !library.handle && major >= library.oldest; major--) {
      char name[32];
      snprintf(name, sizeof name, "%s.so.%d", library.file, major);
      if (void* handle = dlopen(name, mode)) library.major = major, library.handle = handle;
    }
  }
  return library.handle;
}

}  // namespace

// A name that is no vendor's is looked for in the whole process.
void* vendor_symbol(const char* name) {
  const char* bare = name + strspn(name, "_");
  // A few of HIP's are C++ functions.
  if (*bare == 'Z') bare += strspn(bare, "Z0123456789");
  Library* owner = nullptr;
  for (Library& library : libraries) {
    const size_t length = strlen(library.prefix);
    if (!strncmp(bare, library.prefix, length) && !(bare[length] >= 'a' && bare[length] <= 'z')) owner = &library;
  }
  if (!owner) return dlsym(RTLD_DEFAULT, name);
  void* handle = open(*owner);
  return handle ? dlsym(handle, name) : nullptr;
}

uint8_t vendor_major(uint8_t api) {
  return open(libraries[api]) ? libraries[api].major : libraries[api].newest;
}

Word call_with(void* function, const Word* arguments) {
  // A struct of this size is passed on the stack, where the caller had these words.
  struct Stack {
    Word words[STACK_WORDS];
  } stack;
  memcpy(&stack, arguments + REGISTERS, sizeof stack);
  typedef Word Function(Word, Word, Word, Word, Word, Word, Stack);
  const Word* a = arguments;
  vendor_depth++;
  const Word result = ((Function*)function)(a[0], a[1], a[2], a[3], a[4], a[5], stack);
  vendor_depth--;
  return result;
}
