// Threads for which there is no memory run on, with errno intact, and each event is either kept or counted.
//
// REQUIRES: once
// RUN: %calltape cc --only work %compiler %opt -pthread %s -o %t
// DEFINE: %{check} = %calltape info --json %t.tape | %python %S/../signals/Inputs/all_events.py | FileCheck %s
// RUN: %record %t && %{check}
// RUN: %alone %t && %{check}
// RUN: %calltape report %t.tape 2>&1 | FileCheck %s --check-prefix=REPORT
//
// An enter and an exit for each of 1 + 200 * 100 calls.
// CHECK: {{^}}40002{{$}}
//
// REPORT: events are lost: the program had no memory for a ring

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { kThreads = 200 };

static pthread_barrier_t barrier;

static void work(void) {}

static void* start(void* unused) {
  pthread_barrier_wait(&barrier);
  *(volatile int*)&errno = EDOM;
  for (int i = 0; i < 100; ++i) work();
  if (*(volatile int*)&errno != EDOM) abort();
  pthread_barrier_wait(&barrier);
  return NULL;
}

int main(void) {
  work();
  pthread_barrier_init(&barrier, NULL, kThreads + 1);
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    if (pthread_create(&threads[i], NULL, start, NULL) != 0) return 1;
  }
  if (setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}) != 0) return 2;
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
}
