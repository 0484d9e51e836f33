// Functions that cannot hold a hook get none.
//
// RUN: %cc -static %s -o %t && %trace %t | FileCheck %s --implicit-check-not='calls {{naked|resolve|.*resolver}}'
// RUN: %cc -O0 -static %s -o %t && %trace %t | FileCheck %s
// Clang 14 cannot link target_clones with LTO, traced or not.
// RUN: %if !clang-14 %{ %cc -flto %s -o %t && %trace %t | FileCheck %s %}
// RUN: %cc -S %s -o - | FileCheck %s --check-prefix=INTERRUPT

#include <stdio.h>

__attribute__((naked)) static int naked(int value) { __asm__("leal 1(%rdi),%eax; ret"); }

// INTERRUPT-LABEL: on_interrupt:
// INTERRUPT-NOT:   __calltape
// INTERRUPT:       iretq
__attribute__((interrupt)) void on_interrupt(void* frame) { (void)frame; }

static int implementation(int value) { return 2 * value; }

// The resolver calls this before the program has thread-local storage. main() calls it too.
static int is_supported(void) { return 1; }
static void* resolve(void) { return is_supported() ? implementation : NULL; }
int resolved(int value) __attribute__((ifunc("resolve")));

__attribute__((target_clones("avx2", "default"))) int cloned(int value) { return 3 * value; }

int main(void) {
  printf("results %d %d %d %d\n", naked(1), resolved(2), cloned(3), is_supported());
  return 0;
}

// CHECK: results 2 4 9 1
// CHECK: calls cloned 1
// CHECK: calls implementation 1
// CHECK: calls is_supported 1
