// Prints the clock floor: the nanoseconds that two reads of the cycle counter take.
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

enum { kPairs = 5000000 };

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void) {
  static volatile unsigned long long stamp;
  const double start = now_ns();
  for (int i = 0; i < kPairs; ++i) {
    stamp = __rdtsc();
    stamp = __rdtsc();
  }
  printf("%.3f\n", (now_ns() - start) / kPairs);
  return stamp == 0;
}
