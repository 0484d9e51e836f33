// Under `record`, traced code sees its signals as it would untraced, and a crash afterwards still has its
// stack. The tape holds nothing of the environment.
//
// RUN: %cc -g %s -o %t
// RUN: env SECRET=hidden_from_the_tape not %record %t > %t.log && %frames %t.tape >> %t.log
// RUN: FileCheck %s < %t.log
// RUN: not grep -q hidden_from_the_tape %t.tape
//
// CHECK:      handlers 0, alternate stack 0
// CHECK-NEXT: replaced the default 1
// CHECK-NEXT: handled 1
// CHECK-NEXT: crashed
// CHECK:      descend {{eh|debug}}_frame traced
// CHECK:      main
// CHECK:      {{^}}complete

#include <signal.h>
#include <stdio.h>

static volatile int handled;

static void on_signal(int signal) { handled += signal == SIGFPE; }

static void descend(void) {
  volatile unsigned char room[4000];
  room[0] = 1;
  if (handled) descend();
  handled = room[0];
}

int main(void) {
  int handlers = 0;
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action;
    sigaction(signal, NULL, &action);
    handlers += action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  }
  stack_t stack;
  sigaltstack(NULL, &stack);
  printf("handlers %d, alternate stack %d\n", handlers, stack.ss_flags != SS_DISABLE);
  printf("replaced the default %d\n", signal(SIGFPE, on_signal) == SIG_DFL);
  raise(SIGFPE);
  printf("handled %d\n", handled);
  fflush(stdout);
  descend();
  return 0;
}
