// Makes many calls of one kind, and prints the nanoseconds that each took.
// usage: features KIND

#include <calltape/calltape.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kCalls = 1000000 };

static volatile long sink;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void plain(void) { sink = 1; }
__attribute__((noinline)) void with_integer(int number) { sink = number; }
__attribute__((noinline)) long with_numbers(long id, double weight) { return sink = id + (long)weight; }
__attribute__((noinline)) void with_string(const char* key) { sink = (unsigned char)*key; }

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

#define TIME_IF(kind, call)                                  \
  if (strcmp(argv[1], kind) == 0) {                          \
    const double start = now_ns();                           \
    for (int i = 0; i < kCalls; ++i) (call);                 \
    return printf("%f\n", (now_ns() - start) / kCalls) <= 0; \
  }

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const char* volatile literal = "a sixteen-letter";
  const char* on_heap = strdup(literal);
  TIME_IF("plain", plain())
  TIME_IF("integer", with_integer(i))
  TIME_IF("numbers", sink = with_numbers(i, i))
  TIME_IF("literal", with_string(literal))
  TIME_IF("heap", with_string(on_heap))
  TIME_IF("malloc", free((void*)(sink = (long)malloc(64))))
  TIME_IF("mutex", (pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex)))
  TIME_IF("mark", calltape_mark(literal))
  TIME_IF("counter", calltape_counter(literal, i))
  return 2;
}
