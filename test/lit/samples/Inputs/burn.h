// Uses so much of its thread's CPU time, however busy the machine is, nearly all in the function that holds
// it.
#pragma once

#include <time.h>

#define BURN_WITH(milliseconds, step)                                              \
  do {                                                                             \
    struct timespec time_;                                                         \
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time_);                                \
    const double end_ = time_.tv_sec * 1e3 + time_.tv_nsec / 1e6 + (milliseconds); \
    do {                                                                           \
      step;                                                                        \
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time_);                              \
    } while (time_.tv_sec * 1e3 + time_.tv_nsec / 1e6 < end_);                     \
  } while (0)

#define REPEAT(count) for (volatile int spin_ = 0; spin_ < (count); spin_ = spin_ + 1)
#define SPIN(count) REPEAT(count) continue

#define BURN(milliseconds) BURN_WITH(milliseconds, SPIN(100000))

#define KEEP(array) __asm__ volatile("" : : "r"(array) : "memory")
