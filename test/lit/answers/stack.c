// RUN: %cc %s -o %t -pthread
// RUN: %record %t
// RUN: %calltape report --stack --json %t.tape | %python %S/../views/Inputs/query.py \
// RUN:   '[(s["chain"][0]["name"], s["own_stack"], s["bytes"] // 10000, s["depth"]) for s in stacks]' \
// RUN:   '[(f["name"], f["frames"], f["bytes"] // 10000) for f in stacks[0]["chain"]]' | FileCheck %s
// CHECK:      [('on_signal', False, 9, 11), ('worker', True, 7, 9), ('fiber', False, 5, 7), ('main', True, 3, 5)]
// CHECK-NEXT: [('on_signal', 1, 0), ('descend', 9, 9), ('bottom', 1, 0)]
//
// RUN: %calltape report --stack %t.tape | FileCheck %s --check-prefix=TEXT
// TEXT:      thread {{.*}}, on a fiber's or a signal stack: 88.{{.}} KiB, 11 calls deep
// TEXT-NEXT:   on_signal
// TEXT-NEXT:   90,{{...}} descend x9 stack.c:
// TEXT-NEXT:   - bottom
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

static volatile int sink;
static char signal_stack[200000];
static char fiber_stack[200000];
static ucontext_t main_context;
static ucontext_t fiber_context;

void bottom(void) { ++sink; }

void descend(int levels) {
  volatile char buffer[10000];
  buffer[levels] = 1;
  levels > 1 ? descend(levels - 1) : bottom();
  sink += buffer[levels];
}

void on_signal(int number) {
  descend(9);
  sink += number;
}

void* worker(void* unused) {
  descend(7);
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
  raise(SIGUSR1);
  return unused;
}

void fiber(void) {
  descend(5);
  ++sink;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, worker, 0);
  pthread_join(thread, 0);
  getcontext(&fiber_context);
  fiber_context.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = sizeof fiber_stack};
  fiber_context.uc_link = &main_context;
  makecontext(&fiber_context, fiber, 0);
  swapcontext(&main_context, &fiber_context);
  descend(3);
  return 0;
}
