// Replay says how a call began or ended when that was not by a plain call and return.
// REQUIRES: once
// RUN: %cxx %s -o %t
// RUN: not %calltape record -o %t.tape -- %t
// RUN: %calltape replay %t.tape | FileCheck %s
// RUN: %calltape report %t.tape | FileCheck %s --check-prefix=ENDING
// RUN: %calltape report --json %t.tape | %python %S/Inputs/query.py \
// RUN:   '[processes[0]["ending"][key] for key in ("kind", "signal_name", "in", "stack")]' \
// RUN:   | FileCheck %s --check-prefix=JSON

// CHECK:      main [suspended]
// CHECK-NEXT:   thrower [threw]
// CHECK-NEXT:   jumper [left by longjmp]
// CHECK-NEXT:   forward
// CHECK-NEXT:     last [tail call]
// CHECK-NEXT: fiber [suspended]
// CHECK-NEXT: main [resumed] [suspended]
// CHECK-NEXT: fiber [resumed]
// CHECK-NEXT: main [resumed] [unfinished]
// CHECK-NEXT:   give_up [unfinished]
// ENDING: died of SIGABRT in give_up <- main
// JSON: ['signal', 'SIGABRT', 'give_up', ['give_up', 'main']]
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

volatile int sink;
jmp_buf landing;
ucontext_t main_context, fiber_context;
char fiber_stack[1 << 16];

void thrower() { throw 1; }
void jumper() { longjmp(landing, 1); }
void last() { sink = 1; }
void forward() { last(); }
void give_up() { abort(); }

void fiber() {
  swapcontext(&fiber_context, &main_context);
  sink = 2;
}

int main() {
  try {
    thrower();
  } catch (int) {
    sink = 3;
  }
  if (setjmp(landing) == 0) jumper();
  forward();
  getcontext(&fiber_context);
  fiber_context.uc_stack = {fiber_stack, 0, sizeof fiber_stack};
  fiber_context.uc_link = &main_context;
  makecontext(&fiber_context, fiber, 0);
  swapcontext(&main_context, &fiber_context);
  swapcontext(&main_context, &fiber_context);
  give_up();
}
