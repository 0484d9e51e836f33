// A handler that makes traced calls interrupts each instruction of each kind of hook, over many chunks.
//
// RUN: %cc %s -o %t
// RUN: (%record %t && %edges --any-caller on_trap %t.tape) | %exactly %s
// RUN: (%alone %t && %edges --any-caller on_trap %t.tape) | %exactly %s
// RUN: %if lto %{ (%alone CALLTAPE=exact %t && %edges --any-caller on_trap %t.tape) | %exactly %s %}
//
// CHECK: [[#TRAPS:]] traps
// CHECK: work -> direct 60
// CHECK: on_trap -> in_handler [[#TRAPS]]
// CHECK: work -> indirect 60
// CHECK: (none) -> main 1
// CHECK: * -> on_trap [[#TRAPS]]
// CHECK: direct -> tail 60
// CHECK: main -> work 60

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "Inputs/stepping.h"

static volatile int traps;

static void in_handler(void) {}
static void indirect(void) {}
static void tail(void) {}
static void direct(void) { tail(); }

static void (*volatile pointer)(void) = indirect;

static void on_trap(int signal, siginfo_t* info, void* context) {
  in_handler();
  ++traps;
  STOP_AT_SYSTEM_CALL(context);
}

static void work(void) {
  direct();
  pointer();
  rand();
}

int main(void) {
  HANDLE(SIGTRAP, on_trap, 0);
  rand();
  for (int i = 0; i < 60; ++i) {
    START_STEPPING();
    work();
    STOP_STEPPING();
  }
  printf("%d traps\n", traps);
  return traps < 4000;
}
