// At each instruction of a call, a handler records more than the ring holds, while the hook owns a slot in
// it.
//
// REQUIRES: once
// RUN: %calltape cc --skip on_trap %compiler %opt %s -o %t
// RUN: (%calltape record --backlog 128K -o %t.tape -- %t && %edges --any-caller flood %t.tape) | %exactly %s
// RUN: (%alone %t && %edges --any-caller flood %t.tape) | %exactly %s
//
// CHECK: [[#FLOODS:]] floods
// CHECK: * -> flood [[#FLOODS]]
// CHECK: flood -> leaf [[#mul(FLOODS,20000)]]
// CHECK: (none) -> main 1
// CHECK: main -> work 1
//
// A ring that wraps accounts for every event that the large one kept. The slot of an interrupted hook counts
// as a lost event even if it was for a stamp, and there can be one such slot for each flood.
// DEFINE: %{events} = %calltape info --json %t.tape | %python %S/Inputs/all_events.py
// RUN: all=$(%{events}) && floods=$(%alone CALLTAPE_RING=128K %t | cut -d' ' -f1) && wrapped=$(%{events}) && \
// RUN:   test "$wrapped" -ge "$all" && test "$wrapped" -le $((all + floods))
// RUN: %calltape info %t.tape 2>&1 | FileCheck %s --check-prefix=WRAPPED
//
// WRAPPED: older events are lost

#define _GNU_SOURCE
#include <stdio.h>

#include "Inputs/stepping.h"

static volatile int floods;

static void leaf(void) {}
static void work(void) {}

static void flood(void) {
  for (int i = 0; i < 20000; ++i) leaf();
  ++floods;
}

// The number of instructions varies with the stamps that the hooks take, and the number of floods must not.
static void on_trap(int signal, siginfo_t* info, void* context) {
  if (floods < 40) flood();
  STOP_AT_SYSTEM_CALL(context);
}

int main(void) {
  HANDLE(SIGTRAP, on_trap, 0);
  START_STEPPING();
  work();
  STOP_STEPPING();
  while (floods < 40) flood();
  printf("%d floods\n", floods);
}
