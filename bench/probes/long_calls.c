// Makes long calls among many tiny ones, and prints how long each took by its own clock: "NAME NANOSECONDS".
// It reads the cycle counter itself, since a call to the C library's clock would be stamped and so help the
// tracer.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <x86intrin.h>

#define TRACED __attribute__((noinline))

enum { kKinds = 7, kCopyBytes = 1 << 20 };

static volatile unsigned effect;
static volatile size_t copy_bytes = kCopyBytes / 2;
char source[kCopyBytes], destination[kCopyBytes];

TRACED static void tiny(void) { ++effect; }

TRACED static unsigned churn(unsigned laps) {
  unsigned state = effect;
  while (laps-- != 0) state = state * state + 1;
  return state;
}

TRACED void short_loop(void) {
  unsigned state = effect;
  for (unsigned lap = 0; lap < 9000; ++lap) state = state * state + 1;
  effect = state;
}

TRACED void loop_after_loops(void) {
  unsigned state = effect;
  for (unsigned lap = 0; lap < 10000; ++lap) state = state * state + 3;
  effect = state;
}

TRACED void long_loop(void) { effect = churn(90000); }

TRACED void many_calls(void) {
  for (int call = 0; call < 2500; ++call) tiny();
}

TRACED void copy(void) { memcpy(destination, source, copy_bytes); }

TRACED void sleep_briefly(void) {
  static const struct timespec length = {0, 10000};
  nanosleep(&length, NULL);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define TIME_AFTER(step, most, call, ticks)                    \
  do {                                                         \
    for (int left = rand() % (most); left > 0; --left) (step); \
    _mm_lfence();                                              \
    const unsigned long long before = __rdtsc();               \
    call();                                                    \
    _mm_lfence();                                              \
    (ticks) = __rdtsc() - before;                              \
    for (int left = 150; left > 0; --left) tiny();             \
  } while (0)
#define TIME(call, ticks) TIME_AFTER(tiny(), 300, call, ticks)

int main(int argc, char** argv) {
  static const char* const names[kKinds] = {"short_loop",    "long_loop",        "many_calls",      "copy",
                                            "sleep_briefly", "loop_after_loops", "loop_after_loops"};
  const int rounds = argc > 1 ? atoi(argv[1]) : 1;
  unsigned long long(*ticks)[kKinds] = malloc(rounds * sizeof *ticks);
  memset(ticks, 1, rounds * sizeof *ticks);
  memset(source, 1, sizeof source);
  const double start = seconds();
  const unsigned long long start_ticks = __rdtsc();
  for (int round = 0; round < rounds; ++round) {
    TIME(short_loop, ticks[round][0]);
    TIME(long_loop, ticks[round][1]);
    TIME(many_calls, ticks[round][2]);
    TIME(copy, ticks[round][3]);
    TIME(sleep_briefly, ticks[round][4]);
    TIME_AFTER(effect = churn(200), 8, loop_after_loops, ticks[round][5]);
    TIME_AFTER(effect = churn(22 + effect % 2), 100, loop_after_loops, ticks[round][6]);
  }
  const double ns_per_tick = (seconds() - start) * 1e9 / (double)(__rdtsc() - start_ticks);
  for (int round = 0; round < rounds; ++round) {
    for (int kind = 0; kind < kKinds; ++kind)
      printf("%s %.0f\n", names[kind], (double)ticks[round][kind] * ns_per_tick);
  }
  free(ticks);
}
