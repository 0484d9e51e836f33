// After a jump, calls belong to the frame that called setjmp, also when it is one of many of its function.
//
// RUN: %cc %s -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
//
// CHECK: main -> after 100
// CHECK: descend -> descend 600
// CHECK: main -> descend 100
// CHECK: descend -> jump 100
// CHECK: landed -> jump_with_mask 100
// CHECK: descend -> landed 100
// CHECK: (none) -> main 1

#include <setjmp.h>

static jmp_buf middle;
static sigjmp_buf top;
static volatile int effect;

static void after(void) {}
static void jump(void) { longjmp(middle, 1); }
static void jump_with_mask(void) { siglongjmp(top, 1); }
static void landed(void) { jump_with_mask(); }

static void descend(int depth) {
  if (depth == 3) {
    if (setjmp(middle) != 0) landed();
  }
  if (depth == 0) jump();
  if (depth > 0) descend(depth - 1);
  effect = depth;
}

int main(void) {
  for (volatile int i = 0; i < 100; ++i) {
    if (sigsetjmp(top, 1) == 0) descend(6);
    after();
  }
}
