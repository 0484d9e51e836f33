// Thousands of short threads keep their calls apart, though they reuse stacks and thread ids.
//
// REQUIRES: once
// RUN: %cc -pthread %s -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
// RUN: %alone %t && %edges %t.tape | %exactly %s
//
// CHECK: (none) -> main 1
// CHECK: (none) -> start 3000
// CHECK: start -> work 6000

#include <pthread.h>

static void work(void) {}

static void* start(void* unused) {
  work();
  work();
  return NULL;
}

int main(void) {
  for (int round = 0; round < 300; ++round) {
    pthread_t threads[10];
    for (int i = 0; i < 10; ++i) {
      if (pthread_create(&threads[i], NULL, start, NULL) != 0) return 1;
    }
    for (int i = 0; i < 10; ++i) pthread_join(threads[i], NULL);
  }
}
