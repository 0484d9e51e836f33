// Cleanups run in the frame that pushed them, whether C gets there by longjmp or by unwinding.
//
// RUN: %cc -pthread %s -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
// RUN: %cc -pthread -fexceptions %s -o %t
// RUN: %record %t && %edges %t.tape | grep -e '-> [a-z]' | grep -v __pthread_cleanup | FileCheck %s --check-prefix=UNWOUND
//
// CHECK: cancelled -> block 1
// CHECK: (none) -> cancelled 1
// CHECK: cancelled -> clean_up 1
// CHECK: exiting -> clean_up 1
// CHECK: (none) -> destroy_value 2
// CHECK: (none) -> exiting 1
// CHECK: exiting -> leave 1
// CHECK: (none) -> main 1
//
// UNWOUND-NOT: {{block|leave}} ->
// UNWOUND: (none) -> destroy_value 2
// UNWOUND-NOT: {{block|leave}} ->

#include <pthread.h>
#include <unistd.h>

static pthread_key_t key;
static volatile int cleanups;

static void clean_up(void* unused) { ++cleanups; }
static void destroy_value(void* unused) {}
static void leave(void) { pthread_exit(NULL); }

// Holds the thread's first cancellation point.
static void block(void) {
  for (;;) pause();
}

static void* exiting(void* unused) {
  pthread_setspecific(key, &key);
  pthread_cleanup_push(clean_up, NULL);
  leave();
  pthread_cleanup_pop(0);
  return NULL;
}

static void* cancelled(void* unused) {
  pthread_setspecific(key, &key);
  pthread_cleanup_push(clean_up, NULL);
  block();
  pthread_cleanup_pop(0);
  return NULL;
}

int main(void) {
  pthread_key_create(&key, destroy_value);
  pthread_t thread;
  pthread_create(&thread, NULL, exiting, NULL);
  pthread_join(thread, NULL);
  pthread_create(&thread, NULL, cancelled, NULL);
  pthread_cancel(thread);
  void* result = NULL;
  pthread_join(thread, &result);
  return result != PTHREAD_CANCELED || cleanups != 2;
}
