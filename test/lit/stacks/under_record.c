// Plain `record` leaves the program's signals alone, so a crash has only what the trace knows, and both
// commands say how to get the rest. With that option the tape holds the stack, but not the environment.
//
// REQUIRES: once
// RUN: %plain_cc %s -o %t.plain && not --crash %t.plain > %t.expected
// RUN: %cc -g %s -o %t
// RUN: not %record %t 2> %t.log > %t.out && diff %t.expected %t.out
// RUN: %frames %t.tape >> %t.log && FileCheck %s < %t.log
// RUN: %calltape info --json %t.tape | grep '"saved_stacks": *0,'
//
// RUN: env SECRET=hidden_from_the_tape not %calltape record --crash-stacks -o %t.tape -- %t 2> %t.log > %t.out
// RUN: %frames %t.tape >> %t.log && FileCheck %s --check-prefix=SAVED --implicit-check-not=crash-stacks < %t.log
// RUN: not diff %t.expected %t.out && not grep -q hidden_from_the_tape %t.tape
// RUN: %calltape info %t.tape | grep '^stacks .* of 1 thread; see .calltape stack'
//
// CHECK:      calltape: {{.*}}--crash-stacks
// CHECK-NEXT: crashed
// CHECK-NEXT: abort trace untraced
// CHECK-NEXT: compare trace traced
// CHECK-NEXT: qsort trace untraced
// CHECK-NEXT: main trace traced
// CHECK-NEXT: incomplete: {{.*}}--crash-stacks
//
// SAVED:      crashed
// SAVED-NEXT: libc
// SAVED-NEXT: compare eh_frame traced
// SAVED-NEXT: libc
// SAVED-NEXT: main eh_frame traced
// SAVED:      {{^}}complete

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void* left, const void* right) {
  if (left != right) abort();
  return 0;
}

int main(void) {
  FILE* status = fopen("/proc/self/status", "r");
  for (char line[256]; fgets(line, sizeof line, status) != NULL;) {
    if (strncmp(line, "SigCgt", 6) == 0) fputs(line, stdout);
  }
  stack_t stack;
  sigaltstack(NULL, &stack);
  printf("alternate stack %d\n", stack.ss_flags != SS_DISABLE);
  fflush(stdout);
  int items[] = {2, 1};
  qsort(items, 2, sizeof *items, compare);
  return items[0];
}
