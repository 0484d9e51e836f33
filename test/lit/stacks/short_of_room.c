// A crash has its stacks and its own signal although the program is out of descriptors, and another thread's
// alternate stack is too small for any signal.
//
// REQUIRES: once, native
// RUN: %cc %s -o %t -pthread && ulimit -c 0 && ulimit -Sn 64
// RUN: %alone %t; test $? = 134
// RUN: %frames %t.tape | FileCheck %s
// RUN: %calltape record --crash-stacks -o %t.tape -- %t; test $? = 134
// RUN: %frames %t.tape | FileCheck %s
//
// CHECK:      crashed
// CHECK:      main eh_frame traced
// CHECK:      {{^}}complete
// CHECK-NEXT: alive
// CHECK:      cramped {{eh_frame|registers}} traced
// CHECK:      {{^}}complete

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_barrier_t ready;

static void* cramped(void* unused) {
  static char room[2048];
  sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
  pthread_barrier_wait(&ready);
  pause();
  _exit(1);
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&ready, NULL, 2);
  pthread_create(&thread, NULL, cramped, NULL);
  pthread_barrier_wait(&ready);
  while (dup(STDERR_FILENO) >= 0) {
  }
  abort();
}
