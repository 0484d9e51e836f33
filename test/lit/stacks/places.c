// Stacks of crashes in the places that are hard to leave: a signal handler on its own stack, a fiber, a null
// function, a stack that has overflowed, and frames that tail calls have replaced.
//
// UNSUPPORTED: hppa, sparc64
// RUN: %cc -g %s -o %t
// RUN: for how in handler fiber null overflow tail chained; do not --crash %alone %t $how && %frames %t.tape || exit 1; done > %t.log
// RUN: FileCheck %s --check-prefixes=CHECK,%if optimized %{TAIL%} %else %{NO-TAIL%} < %t.log
//
// The runtime's own frames are told without symbols too.
// RUN: %if native %{ strip %t && not --crash %alone %t chained && %frames %t.tape | FileCheck %s --check-prefix=STRIPPED %}
// STRIPPED:      crashed
// STRIPPED-NEXT: pass_on {{.*}} traced

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

static int* volatile nowhere;
static void (*volatile no_function)(void);
static volatile int sink;

static void crash(void) { sink = *nowhere; }

// CHECK-LABEL: crashed
// CHECK-NEXT:  crash registers traced
// CHECK-NEXT:  on_signal {{.*}} traced
// CHECK-NEXT:  <signal handler called>
// CHECK-NEXT:  libc
// CHECK-NEXT:  in_handler {{.*}} traced
// CHECK-NEXT:  main
// CHECK:       {{^}}complete
static void on_signal(int signal) {
  crash();
  sink = signal;
}

static void in_handler(void) {
  const stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR1, &action, NULL);
  sink = raise(SIGUSR1);
}

// CHECK-LABEL: crashed
// CHECK-NEXT:  crash registers traced
// CHECK-NEXT:  fiber {{.*}} traced
// CHECK-NEXT:  libc
// CHECK-NEXT:  complete
static void fiber(void) {
  crash();
  ++sink;
}

static void on_fiber(void) {
  static ucontext_t outside;
  static ucontext_t inside;
  getcontext(&inside);
  inside.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  makecontext(&inside, fiber, 0);
  sink = swapcontext(&outside, &inside);
}

// CHECK-LABEL: crashed
// CHECK-NEXT:  0x0 registers untraced
// CHECK-NEXT:  call_null call traced places.c:[[@LINE+3]]
// CHECK-NEXT:  main
static void call_null(void) {
  no_function();
  ++sink;
}

// CHECK-LABEL: crashed
// CHECK:       descend {{eh|debug}}_frame traced places.c:[[@LINE+6]] x{{[0-9][0-9][0-9]+}}
// CHECK-NEXT:  main
// CHECK:       {{^}}complete
static void descend(void) {
  volatile unsigned char room[4000];
  room[0] = 1;
  if (sink == 0) descend();
  sink = room[0];
}

// CHECK-LABEL:  crashed
// CHECK-NEXT:   compare registers traced
// CHECK-NEXT:   libc
// TAIL-NEXT:    into_library trace traced {{.*}} left_by_tail_call
// TAIL-NEXT:    hand_over trace traced {{.*}} left_by_tail_call
// NO-TAIL-NEXT: into_library {{.*}} traced
// NO-TAIL-NEXT: hand_over {{.*}} traced
// CHECK-NEXT:   main
static int compare(const void* left, const void* right) { return *nowhere + (left == right); }

static void into_library(void) {
  static int items[2];
  qsort(items, 2, sizeof *items, compare);
}

static void hand_over(void) { into_library(); }

// A handler of the program's calls the one that it replaced, and gives it no context.
// CHECK-LABEL: crashed
// CHECK-NEXT:  pass_on {{.*}} traced
// CHECK-NEXT:  <signal handler called>
// CHECK-NEXT:  crash signal traced
// CHECK-NEXT:  chained {{.*}} traced
// CHECK-NEXT:  main
static void (*replaced)(int);

static void pass_on(int signal) {
  replaced(signal);
  ++sink;
}

static void chained(void) {
  replaced = signal(SIGSEGV, pass_on);
  crash();
  ++sink;
}

int main(int argc, char** argv) {
  const char* how = argv[argc - 1];
  if (strcmp(how, "handler") == 0) in_handler();
  if (strcmp(how, "fiber") == 0) on_fiber();
  if (strcmp(how, "null") == 0) call_null();
  if (strcmp(how, "overflow") == 0) descend();
  if (strcmp(how, "tail") == 0) hand_over();
  if (strcmp(how, "chained") == 0) chained();
  return 0;
}
