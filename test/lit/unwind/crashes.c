// Stacks that pass through signal handlers, begin at a bad address, or end other than in main.
//
// REQUIRES: once
// DEFINE: %{run} =
// DEFINE: %{kind} = TABLES
// DEFINE: %{check} = for how in handler alternate uncopied null abort thread fiber smashed; do \
// DEFINE:   %{run} %t $how | %stacks --paths; done | FileCheck %s --match-full-lines --check-prefixes=CHECK,%{kind}
// RUN: %plain_cc %s %capture -o %t && %{check}
// RUN: %plain_cc %s %capture -o %t -static && %{check}
// REDEFINE: %{run} = %on_arm
// RUN: %if qemu %{ %arm_gcc %s %capture -o %t -funwind-tables && %{check} %}
// REDEFINE: %{run} = %on_aarch64
// RUN: %if qemu %{ %aarch64_gcc %s %capture -o %t && %{check} %}
// REDEFINE: %{run} =
// REDEFINE: %{kind} = GUESSES
// RUN: %plain_cc %s %capture -o %t -fno-asynchronous-unwind-tables && %{check}
//
// CHECK:      crash < handle < <signal> < trap < outer < main < {{.*}} < _start < complete
// CHECK-NEXT: crash < handle < <signal> < trap < outer < main < {{.*}} < _start < complete
// CHECK-NEXT: crash < handle < <signal> < trap < {{(outer < )?}}stops: the rest of the stack was not copied
// CHECK-NEXT: ?? < outer < main < {{.*}} < _start < complete
// CHECK-NEXT: {{.*}} < abort < give_up{{[^ ]*}} < outer < main < {{.*}} < _start < complete
// CHECK-NEXT: crash < outer < in_thread < {{[^ ]+ < [^ ]+}} < complete
//
// TABLES-NEXT: crash < outer < in_fiber < {{[^ ]+}} < complete
// TABLES-NEXT: crash < smash < stops: the return address of smash, 0x40404040, is in no code
//
// A guess must lead to a call.
// GUESSES-NEXT: crash < outer < in_fiber < stops: in_fiber has no unwind table, {{.*}}
// GUESSES-NEXT: crash < smash < stops: smash has no unwind table, {{.*}}
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define KEEP __attribute__((noinline))

extern void* volatile first_stack;
static int* volatile nowhere;
static volatile int count;
static char other_stack[1 << 17];

KEEP void crash(void) { *nowhere = 1; }

KEEP void outer(void (*volatile function)(void)) {
  function();
  ++count;
}

KEEP void handle(int number) {
  crash();
  count += number;
}

// Raises SIGILL, and nothing in the C library is on the stack.
KEEP void trap(void) {
#if defined(__x86_64__)
  __asm__ volatile("ud2");
#else
  __asm__ volatile("udf #0");
#endif
}

KEEP void give_up(void) { abort(); }

KEEP void* in_thread(void* argument) {
  outer(crash);
  return argument;
}

KEEP void in_fiber(void) {
  outer(crash);
  ++count;
}

KEEP void smash(void) {
  volatile uintptr_t words[2];
  volatile uintptr_t* volatile word = words;
  for (int index = -4; index < 8; ++index) {
    if (word[index] == (uintptr_t)__builtin_return_address(0)) word[index] = 0x40404040;
  }
  crash();
  ++count;
}

int main(int argc, char** argv) {
  const char* how = argv[argc - 1];
  const stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
  const struct sigaction action = {.sa_handler = handle, .sa_flags = SA_ONSTACK};
  sigaction(SIGILL, &action, NULL);
  if (!strcmp(how, "alternate") || !strcmp(how, "uncopied")) sigaltstack(&stack, NULL);
  if (!strcmp(how, "alternate")) first_stack = (void*)&stack;

  if (!strcmp(how, "thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
  } else if (!strcmp(how, "fiber")) {
    static ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = stack;
    makecontext(&fiber, in_fiber, 0);
    setcontext(&fiber);
  }
  outer(!strcmp(how, "null")      ? NULL
        : !strcmp(how, "abort")   ? give_up
        : !strcmp(how, "smashed") ? smash
                                  : trap);
  return 1;
}
