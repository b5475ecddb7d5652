// `time`, such that `srand(time(0))` draws the same data on both sides and on every machine.

#include "shim.h"

#include <stdlib.h>
#include <time.h>

EXPORT time_t shim_time(time_t* also) __asm__("time");

time_t shim_time(time_t* also) {
  // The first readings stand still, however long a side takes to reach them. Later ones follow the
  // real clock, so that a program can still wait for it. A vendor's driver reads the clock too,
  // within calls and on threads of its own, and must not use those readings up.
  const time_t START = 1700000000;
  const long STILL_READINGS = 64;
  static const bool is_program = getenv("WARPDIFF_RUNTIME") != nullptr;
  static PER_THREAD long readings;
  static PER_THREAD time_t first;
  timespec real;
  clock_gettime(CLOCK_REALTIME, &real);
  time_t now = real.tv_sec;
  if (is_program && vendor_depth == 0) {
    if (readings == 0) first = now;
    now = readings++ < STILL_READINGS ? START : START + now - first;
  }
  if (also) *also = now;
  return now;
}
