// `record` leaves the standard streams to the program and ends with its status, or with a shell's if it
// cannot start.
//
// REQUIRES: once
// RUN: %cc %s -o %t
// RUN: seq 50000 > %t.input
// RUN: cat %t.input | %record %t > %t.output 2> %t.errors; test $? = 42
// RUN: cmp %t.input %t.output && test "$(cat %t.errors)" = done
//
// RUN: %record %t.missing 2> %t.errors; test $? = 127
// RUN: %record %t.input 2>> %t.errors; test $? = 126
// RUN: %exactly %s < %t.errors
//
// CHECK: calltape: cannot run {{.*}}.missing: No such file or directory
// CHECK: calltape: cannot run {{.*}}.input: Permission denied

#include <stdio.h>

int main(void) {
  for (int byte = getchar(); byte != EOF; byte = getchar()) putchar(byte);
  fputs("done\n", stderr);
  return 42;
}
