// A fiber's stretches are one call, a lap of tail calls keeps its caller, and a longjmp and an exec are told.
//
// REQUIRES: once
// RUN: %cc %s -o %t && %record %t && %check_exports %t.tape | FileCheck %s
//
// CHECK: ending {{.*}} exited with status 0
// CHECK: thread [[#PID:]] {{[0-9]+}}
// CHECK: B fiber
// CHECK: E {{.*}}"end": "suspended", "call": [[#CALL:]]}
// CHECK: B fiber {"start": "resumed"
// CHECK-NEXT: B in_fiber {}
// CHECK-NEXT: E
// CHECK: E {{.*}}"call": [[#CALL]]}
// CHECK: B odd {"start": "tail_called", "caller": "even"}
// CHECK: B jump
// CHECK-NEXT: E {{.*}}"end": "jumped"
// CHECK: E {{.*}}"end": "unfinished"
// CHECK-NEXT: thread [[#PID+10000000]] [[#PID+10000000]]
// CHECK: even -> odd 500
// CHECK-NEXT: fiber -> in_fiber 3
// CHECK: odd -> even 500
//
// The fiber's time is in one place, whoever resumed it, and the laps do not pile up.
// RUN: %calltape export --format pprof -o %t.pb.gz %t.tape
// RUN: pprof -traces -sample_index=calls %t.pb.gz > %t.traces
// RUN: grep -w in_fiber %t.traces | %exactly %s --check-prefix=FIBER
// RUN: test $(grep -cw odd %t.traces) -lt 10
// FIBER: 3 in_fiber

#include <setjmp.h>
#include <ucontext.h>
#include <unistd.h>

static ucontext_t scheduler, context;
static jmp_buf landing;
static volatile int switches;

static int odd(int number);
static int even(int number) { return number == 0 ? 1 : odd(number - 1); }
static int odd(int number) { return number == 0 ? 0 : even(number - 1); }
static void jump(void) { longjmp(landing, 1); }
static void in_fiber(void) {}

static void fiber(void) {
  for (;; ++switches) {
    in_fiber();
    swapcontext(&context, &scheduler);
  }
}

static void resume(void) {
  swapcontext(&scheduler, &context);
  ++switches;
}

static void resume_elsewhere(void) {
  resume();
  ++switches;
}

int main(int argc, char** argv) {
  static char stack[1 << 16];
  if (argc > 1) return 0;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&context, fiber, 0);
  resume();
  resume();
  resume_elsewhere();
  even(1000);
  if (setjmp(landing) == 0) jump();
  execl(argv[0], argv[0], "again", (char*)0);
  return 1;
}
