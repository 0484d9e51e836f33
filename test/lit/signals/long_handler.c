// At each instruction of a call, a handler records more than the ring holds, while the hook owns a slot in
// it.
//
// REQUIRES: once
// RUN: %calltape cc --skip on_trap %compiler %opt %s -o %t
// RUN: (%calltape record --ring 128K -o %t.tape -- %t && %edges --any-caller flood %t.tape) | %exactly %s
// RUN: (%alone %t && %edges --any-caller flood %t.tape) | %exactly %s
//
// CHECK: [[#FLOODS:]] floods
// CHECK: * -> flood [[#FLOODS]]
// CHECK: flood -> leaf [[#mul(FLOODS,20000)]]
// CHECK: (none) -> main 1
// CHECK: main -> work 1
//
// A ring that wraps accounts for every event that the large one kept.
// DEFINE: %{events} = %calltape info --json %t.tape | %python %S/Inputs/all_events.py
// RUN: %{events} > %t.events
// RUN: %alone CALLTAPE_RING=128K %t && %{events} >> %t.events
// RUN: FileCheck %s --check-prefix=WRAPPED < %t.events
//
// WRAPPED: kept [[#ALL:]] lost 0
// WRAPPED: kept [[#KEPT:]]
// WRAPPED-SAME: lost [[#ALL-KEPT]]{{$}}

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
