// The loader asks this, as LD_AUDIT, about each library that it is to look for. A vendor's runtime
// becomes the shim, whether it is named by an RPATH, by a full path or in `dlopen`.

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

extern "C" unsigned la_version(unsigned) { return 1; }

extern "C" char* la_objsearch(const char* name, uintptr_t*, unsigned flag) {
  const char* slash = strrchr(name, '/');
  const char* file = slash ? slash + 1 : name;
  const char* suffix = strstr(file, ".so");
  const char* folder = getenv("WARPDIFF_SHIM");
  const char* const stems[] = {"libcudart", "libcuda", "libamdhip64"};
  for (const char* stem : stems) {
    // A wheel's copy has a digest after a dash.
    const size_t length = strlen(stem);
    if (flag != LA_SER_ORIG || !folder || !suffix || strncmp(file, stem, length) || !strchr(".-", file[length])) continue;
    // The loader holds its lock, and is done with one answer before it asks again.
    static char path[PATH_MAX];
    const int major = suffix[3] == '.' ? 1 + strspn(suffix + 4, "0123456789") : 0;
    snprintf(path, sizeof path, "%s/%s%.*s", folder, stem, 3 + major, suffix);
    return path;
  }
  return const_cast<char*>(name);
}
