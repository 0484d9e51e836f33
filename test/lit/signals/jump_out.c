// A handler jumps out of each instruction of a call in turn, so some hooks never fill the slot they reserved.
// That must neither stall the recorder nor cost any other event.
//
// REQUIRES: optimized
// RUN: %calltape cc --skip on_trap %compiler %opt %s -o %t
// DEFINE: %{check} = %edges --any-caller escape %t.tape | %exactly %s
// RUN: %calltape record --backlog 128K -o %t.tape -- %t && %{check}
// RUN: %alone %t && %{check}
//
// CHECK: main -> abandoned {{[0-9]+}}
// CHECK: main -> after 300000
// CHECK: * -> escape 300
// CHECK: (none) -> main 1

#define _GNU_SOURCE
#include <setjmp.h>

#include "Inputs/stepping.h"

static sigjmp_buf top;
static volatile int steps_left;

static void abandoned(void) {}
static void after(void) {}
static void escape(void) { siglongjmp(top, 1); }

static void on_trap(int signal, siginfo_t* info, void* context) {
  if (steps_left-- == 0) escape();
  STOP_AT_SYSTEM_CALL(context);
}

int main(void) {
  HANDLE(SIGTRAP, on_trap, 0);
  for (volatile int round = 0; round < 300; ++round) {
    steps_left = round % 60;
    if (sigsetjmp(top, 1) == 0) {
      for (;;) {
        START_STEPPING();
        abandoned();
      }
    }
    for (int i = 0; i < 1000; ++i) after();
  }
}
