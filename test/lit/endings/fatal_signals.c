// The flight recorder writes its tape on each fatal signal that can be caught, and the signal still kills.
//
// REQUIRES: once
// RUN: %cc %s -o %t && ulimit -c 0
// RUN: for name in HUP INT QUIT ILL TRAP BUS FPE USR1 USR2 PIPE ALRM XCPU XFSZ VTALRM PROF IO PWR SYS RTMIN RTMAX; do \
// RUN:   number=$(kill -l $name); rm -f %t.tape; env --default-signal %alone %t $number; \
// RUN:   test $? = $((128 + number)) || exit; \
// RUN:   %calltape report %t.tape | FileCheck %s || exit; \
// RUN: done
//
// CHECK: died of {{.*}} in main

#include <signal.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  raise(atoi(argv[1]));
  return 0;
}
