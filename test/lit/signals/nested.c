// A handler that interrupted a hook is itself interrupted at each instruction, so two hooks wait at once.
//
// REQUIRES: optimized
// RUN: %cc %s -o %t
// RUN: (%record %t && %edges --any-caller on_trap %t.tape) | %exactly %s
// RUN: (%alone %t && %edges --any-caller on_trap %t.tape) | %exactly %s
//
// CHECK: [[#OUTER:]] outer, [[#INNER:]] inner
// CHECK: on_trap -> in_inner [[#INNER]]
// CHECK: on_trap -> in_outer [[#OUTER]]
// CHECK: (none) -> main 1
// CHECK: * -> on_trap [[#OUTER+INNER]]
// CHECK: main -> work 2

#define _GNU_SOURCE
#include <stdio.h>

#include "Inputs/stepping.h"

static volatile int outer, inner, in_handler;

static void in_inner(void) { ++inner; }
static void in_outer(void) { ++outer; }
static void work(void) {}

static void on_trap(int signal, siginfo_t* info, void* context) {
  STOP_AT_SYSTEM_CALL(context);
  if (in_handler) {
    in_inner();
    return;
  }
  in_handler = 1;
  START_STEPPING();
  in_outer();
  STOP_STEPPING();
  in_handler = 0;
}

int main(void) {
  HANDLE(SIGTRAP, on_trap, SA_NODEFER);
  for (int i = 0; i < 2; ++i) {
    START_STEPPING();
    work();
    STOP_STEPPING();
  }
  printf("%d outer, %d inner\n", outer, inner);
  return inner <= outer;
}
