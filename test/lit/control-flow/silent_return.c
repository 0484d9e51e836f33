// At -O2 `lock` and `release` end in tail calls into the C library, and so leave no exit event. What their
// caller does next is still its own: the time of a loop or a copy, and a crash.
//
// RUN: %cc %s -o %t && ulimit -c 0
// RUN: %record %t; test $? = 139
// RUN: %edges --endings %t.tape | %exactly %s
// RUN: %calltape report --json %t.tape | %python %S/Inputs/own_share.py spin spin_after_free copy
//
// CHECK: main -> copy 20
// CHECK: main -> crash 1
// CHECK: copy -> lock 20
// CHECK: crash -> lock 1
// CHECK: spin -> lock 20
// CHECK: (none) -> main 1
// CHECK: spin_after_free -> release 20
// CHECK: main -> spin 20
// CHECK: main -> spin_after_free 20
// CHECK: ending SIGSEGV in crash <- main

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int effect;
static int* volatile nowhere;
char buffer[4 << 20];

static void lock(void) { (void)pthread_mutex_trylock(&mutex); }  // NOLINT(bugprone-unused-return-value)

static void release(void) { free(nowhere); }

static void spin(void) {
  lock();
  for (int i = 0; i < 300000; ++i) effect = i;
}

static void spin_after_free(void) {
  release();
  for (int i = 0; i < 300000; ++i) effect = i;
}

static void copy(void) {
  lock();
  memset(buffer, effect, sizeof buffer);
  __asm__ volatile("" : : "r"(buffer) : "memory");
}

static void crash(void) {
  lock();
  *nowhere = 1;
}

int main(void) {
  for (int i = 0; i < 20; ++i) {
    spin();
    spin_after_free();
    copy();
  }
  crash();
}
