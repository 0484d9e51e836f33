// A crash on a nearly full alternate stack has its tape, and the signal that it has untraced.
//
// REQUIRES: once, native
// RUN: %plain_cc -O1 -DHANDLER -c %s -o %t.o && %cc %s %t.o -o %t -Wl,-z,now && ulimit -c 0
// RUN: env CALLTAPE=off %t; test $? = 134
// RUN: %alone %t; test $? = 134
// RUN: %frames %t.tape | FileCheck %s
// RUN: %calltape record --crash-stacks -o %t.tape -- %t; test $? = 134
// RUN: %frames %t.tape | FileCheck %s
//
// CHECK:      crashed
// CHECK-NEXT: libc
// CHECK-NEXT: on_signal
// CHECK-NEXT: <signal handler called>
// CHECK-NEXT: libc
// CHECK-NEXT: main
// CHECK:      {{^}}complete

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

void on_signal(int signal);
extern char* handler_frame;

#ifdef HANDLER
char* handler_frame;

void on_signal(int signal) {
  if (handler_frame != NULL) abort();
  handler_frame = __builtin_frame_address(0);
}
#else
int main(void) {
  enum { kGuard = 1 << 16, kRoomy = 1 << 16, kSpare = 1536 };
  char* memory = mmap(NULL, kGuard + kRoomy, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory, kGuard, PROT_NONE);
  stack_t stack = {.ss_sp = memory + kGuard, .ss_size = kRoomy};
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  // Room for the kernel's frames of two signals, and little more.
  stack.ss_size = 2 * (memory + kGuard + kRoomy - handler_frame) + kSpare;
  sigaltstack(&stack, NULL);
  return raise(SIGUSR1) + 1;
}
#endif
