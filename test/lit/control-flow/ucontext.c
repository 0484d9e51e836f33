// Each fiber keeps its own stack, wherever that lies. At -O2 the switch is a tail call.
//
// On sparc64 the program ends with its first fiber, traced or not.
// UNSUPPORTED: sparc64
// RUN: %cc %s -o %t
// RUN: %record %t && %edges --any-caller ping --any-caller pong %t.tape | %exactly %s
// RUN: %record %t local && %edges --any-caller ping --any-caller pong %t.tape | %exactly %s
//
// CHECK: main -> in_main 22
// CHECK: ping -> in_ping 10
// CHECK: nested -> in_pong 10
// CHECK: (none) -> main 1
// CHECK: pong -> nested 10
// CHECK: * -> ping 1
// CHECK: * -> pong 1
// CHECK: main -> resume 22
// CHECK: nested -> yield 10
// CHECK: ping -> yield 10

#include <ucontext.h>

enum { kStackBytes = 1 << 16 };

static ucontext_t scheduler, fibers[2];

static void in_main(void) {}
static void in_ping(void) {}
static void in_pong(void) {}
static void resume(int fiber) { swapcontext(&scheduler, &fibers[fiber]); }
static void yield(int fiber) { swapcontext(&fibers[fiber], &scheduler); }

static void ping(void) {
  for (int i = 0; i < 10; ++i) {
    yield(0);
    in_ping();
  }
}

static void nested(void) {
  yield(1);
  in_pong();
}

static void pong(void) {
  for (int i = 0; i < 10; ++i) nested();
}

int main(int argc, char** argv) {
  static char static_stacks[2][kStackBytes];
  char local_stacks[2][kStackBytes];
  for (int i = 0; i < 2; ++i) {
    getcontext(&fibers[i]);
    fibers[i].uc_stack =
        (stack_t){.ss_sp = argc > 1 ? local_stacks[i] : static_stacks[i], .ss_size = kStackBytes};
    fibers[i].uc_link = &scheduler;
    makecontext(&fibers[i], i == 0 ? ping : pong, 0);
  }
  for (int i = 0; i < 22; ++i) {
    resume(i % 2);
    in_main();
  }
}
