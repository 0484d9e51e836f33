// What the hooks must not cost, read from the assembly.
//
// RUN: %cc -fno-toplevel-reorder -fchecking=2 -S %s -o - | FileCheck %s

#include <errno.h>
#include <string.h>

int elsewhere(int value);

// The frame address takes no register, and no instruction once the assembler has chosen.
// RUN: %cc -c %s -o %t.o && objdump -dr --disassemble=leaf %t.o | FileCheck %s --check-prefix=BARE
// BARE-NOT: %r10
// BARE:     __calltape_event-
// BARE-NOT: %r10
// BARE:     __calltape_exit-
// CHECK-LABEL: {{^}}leaf:
// CHECK-NOT:   push
// CHECK:       leaq 8(%rsp),%r10
// CHECK:       call __calltape_event
// CHECK:       call __calltape_exit
int leaf(int value) { return value + 1; }

// A hook's call would overwrite what lies below the stack pointer.
// CHECK-LABEL: {{^}}uses_stack:
// CHECK-NOT:   -{{[0-9]+}}(%rsp)
// CHECK:       ret
int uses_stack(int value) {
  volatile int slots[4] = {value};
  return slots[0];
}

// CHECK-LABEL: {{^}}sibling:
// CHECK:       call __calltape_checked_out_framed
// CHECK-NOT:   {{call[[:space:]]}}
// CHECK:       jmp elsewhere
int sibling(int value) { return elsewhere(value); }

// Known library functions are charged, and read no clock.
// CHECK-LABEL: {{^}}charged:
// CHECK-NOT:   call __calltape_{{.*}}out
// CHECK:       call memcpy
// CHECK:       call __calltape_charge
void charged(void* to, const void* from, size_t size) {
  errno = 0;
  memcpy(to, from, size);
}

// In a realigned frame, rbp + 16 is not the address that the caller's stack pointer had.
// CHECK-LABEL: {{^}}realigned:
// CHECK:       andq $-64, %rsp
// CHECK-NOT:   leaq 16(%rbp),%r10
// CHECK:       call __calltape_event
int realigned(int size) {
  _Alignas(64) volatile char aligned[64];
  volatile char variable[size];
  return aligned[0] = variable[0] = 1;
}
