// A debugger finds the whole stack from each instruction of a hook.
//
// REQUIRES: gdb
// UNSUPPORTED: lto
// RUN: %cc -g %s -o %t
// RUN: %alone CALLTAPE=exact gdb -nx -batch -x %S/Inputs/step_through_hook.gdb %t > %t.log
// RUN: FileCheck %s --implicit-check-not='??' < %t.log
// RUN: for frame in inner outer main; do test $(grep -c "^#.* $frame ()" %t.log) = $(grep -c '^stack' %t.log) || exit; done
//
// CHECK: #0 {{.*}}__calltape_
// CHECK: exited normally

#include <stdlib.h>

static volatile int effect;

static void inner(void) { effect = rand(); }

static void outer(void) {
  inner();
  effect = 1;
}

int main(void) { outer(); }
