// A handler interrupts the very call that reaches the end of a chunk, at each instruction in turn.
//
// Each thread starts with an empty chunk, so all reach its end in the same call. The first one finds that
// call: it is the one that makes a system call.
//
// REQUIRES: once
// RUN: %calltape cc --only work --only interrupt %compiler %opt -pthread %s -o %t
// DEFINE: %{list} = %edges --any-caller interrupt %t.tape
// RUN: (%calltape record --exact -o %t.tape -- %t && %{list}) | %exactly %s
// RUN: (%alone CALLTAPE=exact %t && %{list}) | %exactly %s
//
// CHECK: [[#STEPS:]] steps
// CHECK: * -> interrupt [[#STEPS]]
// CHECK: (none) -> work [[#mul(STEPS+1,2100)]]

#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>

#include "Inputs/stepping.h"

// With exact timing a call takes 32 bytes, so a chunk holds a little under 2,048.
enum { kFirstSuspect = 2000, kCalls = 2100 };

static volatile int call, step, last_call, last_step, chosen_step;

static void interrupt(void) {}
static void work(void) {}

static void on_trap(int signal, siginfo_t* info, void* context) {
  STOP_AT_SYSTEM_CALL(context);
  if (++step == chosen_step) {
    interrupt();
    SAVED(context, REG_EFL) &= ~TRAP_FLAG;
  } else if (chosen_step == 0 && AT_SYSTEM_CALL(context)) {
    last_call = call;
    last_step = step;
  }
}

static void* start(void* unused) {
  for (call = 0; call < kCalls; ++call) {
    step = 0;
    if (last_call == 0 ? call >= kFirstSuspect : call == last_call) START_STEPPING();
    work();
    STOP_STEPPING();
  }
  return NULL;
}

int main(void) {
  HANDLE(SIGTRAP, on_trap, 0);
  for (; chosen_step <= last_step; ++chosen_step) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, start, NULL) || pthread_join(thread, NULL)) return 1;
  }
  printf("%d steps\n", last_step);
  return last_step == 0;
}
