// Functions that cannot hold a hook get none. In a static program a hook in a resolver would crash.
//
// DEFINE: %{check} = -static -fchecking=2 %s -o %t && %trace %t \
// DEFINE:   | FileCheck %s --implicit-check-not='calls {{naked|.*resolv}}'
// RUN: %cc %{check}
// RUN: %cc -O0 %{check}
// RUN: %cc -flto %{check}
// RUN: %cc -S %s -o - | FileCheck %s --check-prefix=INTERRUPT

#include <stdio.h>

__attribute__((naked)) static int naked(int value) { __asm__("leal 1(%rdi),%eax; ret"); }

// INTERRUPT-LABEL: on_interrupt:
// INTERRUPT-NOT:   __calltape
// INTERRUPT:       iretq
__attribute__((interrupt, target("general-regs-only"))) void on_interrupt(void* frame) { (void)frame; }

static int implementation(int value) { return 2 * value; }

// The resolver calls these, and so does main().
static int level(int depth) { return depth == 0 ? 1 : level(depth - 1); }
static int is_supported(void) { return level(2); }
static void* resolve(void) { return is_supported() ? implementation : NULL; }
int chosen(int value) __attribute__((ifunc("resolve")));

__attribute__((target_clones("avx2", "default"))) int cloned(int value) { return 3 * value; }

int main(void) {
  printf("results %d %d %d %d\n", naked(1), chosen(2), cloned(3), is_supported());
  return 0;
}

// CHECK: results 2 4 9 1
// CHECK: calls cloned 1
// CHECK: calls implementation 1
// CHECK: calls is_supported 1
// CHECK: calls level 3
