// What hooks cost in instructions, and which calls need none.
//
// RUN: %cc -fno-builtin-strlen -c %s -o %t.o
// RUN: llvm-objdump -dr --no-show-raw-insn --no-leading-addr %t.o | FileCheck %s

#include <errno.h>
#include <string.h>

// CHECK-LABEL: <leaf>:
// CHECK-NEXT:  callq
// CHECK-NEXT:  __calltape_event
// CHECK-NEXT:  R_X86_64_NONE
// CHECK-NEXT:  leal 0x1(%rdi), %eax
// CHECK-NEXT:  callq
// CHECK-NEXT:  __calltape_exit
// CHECK-NEXT:  retq
int leaf(int value) { return value + 1; }

// CHECK-LABEL: <calls_without_hooks>:
// CHECK:       __calltape_event
// CHECK-NOT:   __calltape
// CHECK:       __errno_location
// CHECK-NOT:   __calltape
// CHECK:       __calltape_exit
int calls_without_hooks(int value) { return leaf(value) + errno; }

// CHECK-LABEL: <bulk_work>:
// CHECK-NOT:   {{__calltape_.*out}}
// CHECK:       strlen
// CHECK-NOT:   __calltape
// CHECK:       memcpy
// CHECK:       __calltape_charge
// CHECK:       __calltape_exit
void bulk_work(char* to, const char* from) { memcpy(to, from, strlen(from)); }

int elsewhere(int value);

// CHECK-LABEL: <tail_call>:
// CHECK:       __calltape_checked_out
// CHECK-NOT:   callq
// CHECK:       jmp
// CHECK-NEXT:  elsewhere
int tail_call(int value) { return elsewhere(value); }

int wide(int, int, int, int, int, int, int);

// It cannot become a jump, so it gets its exit event.
// CHECK-LABEL: <pushes_an_argument>:
// CHECK:       wide
// CHECK:       __calltape_exit
int pushes_an_argument(int value) { return wide(value, 2, 3, 4, 5, 6, 7); }
