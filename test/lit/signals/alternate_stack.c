// A handler on another stack, above or below the thread's, neither ends the calls it interrupts nor stays
// open.
//
// RUN: %cc -pthread %s -o %t
// RUN: (%record %t && %edges --any-caller on_trap %t.tape) | %exactly %s
// RUN: (%alone %t && %edges --any-caller on_trap %t.tape) | %exactly %s
//
// CHECK: [[#TRAPS:]] traps
// CHECK: on_trap -> in_handler [[#TRAPS]]
// CHECK: work -> leaf 12
// CHECK: (none) -> main 1
// CHECK: * -> on_trap [[#TRAPS]]
// CHECK: raiser -> on_user_signal 2
// CHECK: start -> raiser 2
// CHECK: raiser -> resumed 2
// CHECK: (none) -> start 2
// CHECK: start -> work 6

#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>

#include "Inputs/stepping.h"

static _Alignas(4096) char stacks[2][1 << 18];
static volatile int traps;

static void in_handler(void) {}
static void leaf(void) {}
static void resumed(void) {}
static void on_user_signal(int signal, siginfo_t* info, void* context) {}

static void on_trap(int signal, siginfo_t* info, void* context) {
  in_handler();
  ++traps;
  STOP_AT_SYSTEM_CALL(context);
}

static void work(void) {
  leaf();
  leaf();
}

static void raiser(void) {
  raise(SIGUSR1);
  resumed();
}

static void* start(void* signal_stack) {
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof stacks[0]}, NULL);
  raiser();
  for (int i = 0; i < 3; ++i) {
    START_STEPPING();
    work();
    STOP_STEPPING();
  }
  return NULL;
}

int main(void) {
  HANDLE(SIGTRAP, on_trap, SA_ONSTACK);
  HANDLE(SIGUSR1, on_user_signal, SA_ONSTACK);
  for (int i = 0; i < 2; ++i) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks[i], sizeof stacks[i]);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, start, stacks[1 - i]) || pthread_join(thread, NULL)) return 1;
  }
  printf("%d traps\n", traps);
}
