// Hooks leave alone the registers and the control flow of the program's own assembly.
//
// RUN: %cc %s -o %t && %trace %t | FileCheck %s

#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

// The fourth argument of a system call is in r10, which hooks use too. Any size but 8 is refused.
static long query_signal_mask(long size) {
  sigset_t mask;
  register long fourth __asm__("r10") = size;
  long result = SYS_rt_sigprocmask;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"((long)SIG_BLOCK), "S"(0L), "d"(&mask), "r"(fourth)
                   : "rcx", "r11", "memory");
  return result;
}

static int on_zero(void) { return 10; }
static int on_other(void) { return 20; }

static int choose(int value) {
  __asm__ goto("testl %0,%0; jz %l1" : : "r"(value) : "cc" : zero);
  return on_other() + 1;
zero:
  return on_zero() + 2;
}

static int always_jump(void) {
  __asm__ goto("jmp %l0" : : : : target);
  return 0;
target:
  return on_zero();
}

static int interpret(const char* code) {
  static void* const labels[] = {&&stop, &&add};
  int sum = 0;
  goto* labels[(int)*code++];
add:
  sum += on_other();
  goto* labels[(int)*code++];
stop:
  return sum;
}

int main(void) {
  printf("masks %ld %ld\n", query_signal_mask(8), query_signal_mask(9));
  printf("jumps %d %d %d %d\n", choose(0), choose(1), always_jump(), interpret("\1\1"));
  return 0;
}

// CHECK: masks 0 -22
// CHECK: jumps 12 21 10 40
// CHECK: edge always_jump -> on_zero 1
// CHECK: edge choose -> on_other 1
// CHECK: edge choose -> on_zero 1
// CHECK: edge interpret -> on_other 2
