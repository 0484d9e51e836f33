// No sample has a false caller while stacks are unwound, left by a jump or switched.
//
// REQUIRES: optimized
// UNSUPPORTED: lto
// RUN: %cxx -I%S/Inputs %s -o %t && %calltape record --sample-rate 9973 -o %t.tape -- %t
// RUN: %stacks %t.tape --no-library | FileCheck %s
//
// CHECK-DAG: {{^}}main;catcher;passer;thrower {{[1-9]}}
// CHECK-DAG: {{^}}main;lander;jumper {{[1-9]}}
// CHECK-DAG: {{^}}fiber;in_fiber {{[1-9]}}
// CHECK-DAG: {{^}}main;beside_fiber {{[1-9]}}
// CHECK-DAG: {{^}}main;aligned;work {{[1-9]}}

#include <ucontext.h>

#include <csetjmp>

#include "burn.h"

static ucontext_t main_context;
static ucontext_t fiber_context;
static std::jmp_buf landing;

static void work() { SPIN(5000); }
static void in_fiber() { SPIN(5000); }
static void beside_fiber() { SPIN(5000); }

static void fiber() {
  while (true) {
    in_fiber();
    swapcontext(&fiber_context, &main_context);
  }
}

static void thrower() { throw 1; }
static void passer() { REPEAT(1) thrower(); }

static void catcher() {
  try {
    passer();
  } catch (int) {
    SPIN(1);
  }
}

static void jumper() {
  SPIN(1000);
  std::longjmp(landing, 1);
}

static void lander() {
  if (setjmp(landing) == 0) jumper();
}

static void aligned() {
  alignas(64) char room[200];
  KEEP(room);
  work();
  KEEP(room);
}

int main() {
  BURN_WITH(80, REPEAT(10) catcher());
  BURN_WITH(15, REPEAT(10) lander());
  BURN_WITH(10, REPEAT(10) aligned());

  static char stack[65536];
  getcontext(&fiber_context);
  fiber_context.uc_stack = {stack, 0, sizeof stack};
  makecontext(&fiber_context, fiber, 0);
  BURN_WITH(30, REPEAT(10)(swapcontext(&main_context, &fiber_context), beside_fiber()));
}
