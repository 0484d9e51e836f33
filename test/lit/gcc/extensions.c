// GNU C's own constructs, at each optimisation level, with GCC checking the code that the plugin leaves.
//
// DEFINE: %{check} = -fchecking=2 -Wall -Wextra -Wno-comment -Werror %s -o %t && %trace %t | FileCheck %s
// RUN: %cc -O0 %{check}
// RUN: %cc -Og -g %{check}
// RUN: %cc -Os %{check}
// RUN: %cc -O3 -g -fexceptions -fnon-call-exceptions %{check}
// RUN: %cc -flto -masm=intel %{check}

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

static int leaf(int value) { return value; }

// The static chain arrives in r10, which hooks use.
static int nested(int base) {
  __label__ found;
  int visit(int value) {
    if (value == base) goto found;
    return leaf(base);
  }
  for (int i = 0; i < 10; ++i) visit(i);
  return 0;
found:
  return leaf(base);
}

static void* builtin_buffer[5];
__attribute__((noinline)) static void jump_builtin(void) { __builtin_longjmp(builtin_buffer, 1); }
static int builtin_jump(void) {
  if (__builtin_setjmp(builtin_buffer) == 0) jump_builtin();
  return leaf(1);
}

// The work of the loop is charged before setjmp, whose block takes no other statement.
static int loop_then_setjmp(const char* text) {
  static jmp_buf buffer;
  static volatile size_t sum;
  for (size_t i = 0; i < strlen(text); ++i) sum += i;
  if (setjmp(buffer) == 0) longjmp(buffer, 1);
  return leaf((int)sum);
}

// Realigning a stack of variable size takes a register for the incoming frame. The tail call must still find
// its frame at the same address.
static int realigned(int size) {
  _Alignas(64) volatile char aligned[64];
  volatile char variable[size];
  aligned[0] = variable[0] = (char)size;
  return leaf(aligned[0] + variable[0]);
}

int main(int argc, char** argv) {
  (void)argv;
  printf("results %d %d %d %d\n", nested(argc + 2), builtin_jump(), loop_then_setjmp("four"),
         realigned(argc));
  return 0;
}

// CHECK: results 3 1 6 2
// CHECK: calls leaf 7
// CHECK: calls visit 4
// CHECK: edge builtin_jump -> leaf 1
// CHECK: edge loop_then_setjmp -> leaf 1
// CHECK: edge nested -> leaf 1
// CHECK: edge realigned -> leaf 1
// CHECK: edge visit -> leaf 3
