// A snapshot of a process whose thread overwrites its ring all the while is in order and counts its loss
// exactly. A system call that the process waits in is not interrupted.
//
// REQUIRES: once
// RUN: %cc %s -o %t -pthread
// RUN: rm -rf %t.dir && mkdir %t.dir && cd %t.dir
// RUN: env CALLTAPE_RING=256K %t 'for n in 1 2 3 4; do %calltape snapshot $PPID -o $n.tape --json; done' > %t.log
// RUN: for n in 1 2 3 4; do %python -S %S/Inputs/rounds.py %calltape $n.tape; done >> %t.log
// RUN: %summary 1.tape >> %t.log && stat -c %%a 1.tape >> %t.log
// RUN: FileCheck %s < %t.log
//
// CHECK-COUNT-4: {"tape":"{{.}}.tape","bytes":{{[0-9]+}},"source":"process","warnings":[]}
// CHECK-COUNT-4: whole rounds, some lost
// CHECK:         calls in_ended_thread 1
// CHECK:         ending running
// CHECK-NEXT:    600

#include <calltape/calltape.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile long rounds;

static void step(void) {}
static void* in_ended_thread(void* unused) { return unused; }

static void* work(void* unused) {
  for (;; ++rounds) {
    calltape_counter("round", (double)rounds);
    for (int i = 0; i < 50; ++i) step();
  }
  return unused;
}

// Stopping the process would make this call fail with EINTR.
static void* wait_for_ever(void* unused) {
  struct epoll_event event;
  epoll_wait(epoll_create1(0), &event, 1, -1);
  _exit(1);
  return unused;
}

int main(int argc, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  // system() blocks it in this thread only, and it would then interrupt another.
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &child, NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, in_ended_thread, NULL);
  pthread_join(thread, NULL);
  pthread_create(&thread, NULL, wait_for_ever, NULL);
  pthread_create(&thread, NULL, work, NULL);
  while (rounds < 10000) {
  }
  return system(argv[argc - 1]) != 0;
}
