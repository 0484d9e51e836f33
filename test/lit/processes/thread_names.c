// A thread has the name that it gave itself, or that another gave it after it had begun to record.
//
// REQUIRES: once
// RUN: %cc %s -o %t -pthread
// RUN: %record %t && %calltape replay %t.tape | FileCheck %s
// RUN: %alone %t && %calltape replay %t.tape | FileCheck %s
// CHECK: thread [[#]] "by itself"
// CHECK: thread [[#]] "by another"

#define _GNU_SOURCE
#include <pthread.h>

static pthread_barrier_t barrier;

static void* run(void* unused) {
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, run, NULL);
  pthread_barrier_wait(&barrier);
  pthread_setname_np(pthread_self(), "by itself");
  pthread_setname_np(thread, "by another");
  pthread_barrier_wait(&barrier);
  return pthread_join(thread, NULL);
}
