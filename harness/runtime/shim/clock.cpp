// `time`, such that `srand(time(0))` draws the same data on both sides and on every machine.

#include "shim.h"

#include <stdlib.h>
#include <time.h>

EXPORT time_t shim_time(time_t* also) __asm__("time");

time_t shim_time(time_t* also) {
  // The first readings stand still, however long a side takes to reach them. Later ones follow the
  // real clock, so that a program can still wait for it.
  const time_t START = 1700000000;
  const long STILL_READINGS = 64;
  static const bool is_program = getenv("WARPDIFF_RUNTIME") != nullptr;
  static long readings;
  static time_t first;
  timespec real;
  clock_gettime(CLOCK_REALTIME, &real);
  const long reading = __atomic_fetch_add(&readings, 1, __ATOMIC_RELAXED);
  if (reading == 0) first = real.tv_sec;
  const time_t now = !is_program ? real.tv_sec : reading < STILL_READINGS ? START : START + real.tv_sec - first;
  if (also) *also = now;
  return now;
}
