// A thread may stop at any instruction: in a prologue, an epilogue, the PLT, the dynamic linker, the vDSO or
// a hook. The trap flag stops it at each.
//
// RUN: %plain_cc %s %capture -o %t -Wl,-z,lazy && %t | %stacks --paths > %t.tables
// RUN: FileCheck %s --implicit-check-not=stops: < %t.tables
// RUN: %plain_cc %s %capture -o %t -Wl,-z,lazy -fno-asynchronous-unwind-tables -Wl,--no-ld-generated-unwind-info
// RUN: %t | %stacks --paths | diff %t.tables -
//
// RUN: %compiler -c %capture -o %t.o && %cc %s %t.o -o %t -DFIRST_ROUND=0 -Wl,-z,now && %alone %t | %stacks --paths > %t.tables
// RUN: FileCheck %s --check-prefix=HOOKS --implicit-check-not=stops: < %t.tables
// RUN: %cc %s %t.o -o %t -DFIRST_ROUND=0 -Wl,-z,now -fno-asynchronous-unwind-tables
// RUN: %alone %t | %stacks --paths | diff %t.tables -
//
// CHECK-DAG: {{^}}inner < middle < main < {{.*}} complete
// CHECK-DAG: {{^}}clock_gettime@plt < inner < middle < main < {{.*}} complete
// CHECK-DAG: {{^}}{{[^ ]+}} < clock_gettime < inner < middle < main < {{.*}} complete
// HOOKS:     {{^}}__calltape_{{[a-z_]+}} (runtime) < inner < middle < main < {{.*}} complete
#include <alloca.h>
#include <time.h>

#ifndef FIRST_ROUND
#define FIRST_ROUND 1
#endif
#define KEEP __attribute__((noinline))

volatile int count = 40;

KEEP int inner(int first, int second, int third) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return first * count + second * count + third;
}

KEEP int middle(void) {
  volatile char* bytes = alloca(count);
  bytes[0] = 1;
  return inner(count, count, count) + bytes[0];
}

void set_trap_flag(long flag);
__asm__(
    ".text; .globl set_trap_flag; .type set_trap_flag, @function; set_trap_flag: .cfi_startproc\n"
    "pushfq; .cfi_adjust_cfa_offset 8; andq $~0x100, (%rsp); orq %rdi, (%rsp); popfq; .cfi_adjust_cfa_offset "
    "-8\n"
    "ret; .cfi_endproc; .size set_trap_flag, . - set_trap_flag");

// At a first call the runtime blocks signals, which makes a trap fatal. So a traced build has a round without
// traps.
volatile int first_round = FIRST_ROUND;
volatile int result;

int main(void) {
  for (int round = first_round; round < 2; ++round) {
    set_trap_flag(round * 0x100);
    result = middle();
    set_trap_flag(0);
  }
  return 0;
}
