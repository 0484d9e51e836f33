// Threads that are blocked or busy when the program exits keep their calls, and their names.
//
// REQUIRES: once
// RUN: %cc -pthread %s -o %t
// DEFINE: %{check} = %edges %t.tape | %exactly %s && %calltape info %t.tape | FileCheck %s --check-prefix=NAMES
// RUN: %record %t && %{check}
// RUN: %alone %t && %{check}
//
// CHECK: (none) -> blocked 1
// CHECK: (none) -> busy 1
// CHECK: (none) -> main 1
// CHECK: busy -> spin {{[0-9]+}}
// CHECK: blocked -> work 100
//
// NAMES-DAG: "sleeper": 101 calls
// NAMES-DAG: "spinner":

#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t ready;

static void spin(void) {}
static void work(void) {}

static void* blocked(void* unused) {
  pthread_setname_np(pthread_self(), "sleeper");
  for (int i = 0; i < 100; ++i) work();
  sem_post(&ready);
  for (;;) pause();
}

// Stops before its ring wraps, however late the exit is.
static void* busy(void* unused) {
  pthread_setname_np(pthread_self(), "spinner");
  spin();
  sem_post(&ready);
  for (int i = 0; i < 2000000; ++i) spin();
  for (;;) pause();
}

int main(void) {
  sem_init(&ready, 0, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, blocked, NULL);
  sem_wait(&ready);
  pthread_create(&thread, NULL, busy, NULL);
  sem_wait(&ready);
}
