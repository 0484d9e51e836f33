// calltape_start() and calltape_stop() choose what is recorded, by patching the code if that can be written.
//
// RUN: %cc %s -o %t %if native %{ && %compiler %S/Inputs/read_only_code.c -o %t.read-only %}
// RUN: (%record %t && %edges %t.tape) | %exactly %s --check-prefixes=%if native %{PATCHED%} %else %{SAME%},CHECK,EARLY
// RUN: (%alone %t && %edges %t.tape) | %exactly %s --check-prefixes=%if native %{PATCHED%} %else %{SAME%},CHECK,EARLY
// RUN: %if native %{ (%alone %t.read-only %t && %edges %t.tape) | %exactly %s --check-prefixes=SAME,CHECK,EARLY %}
// RUN: (%alone CALLTAPE=off %t && %edges %t.tape) | %exactly %s --check-prefixes=%if native %{PATCHED%} %else %{SAME%},CHECK
// RUN: %if native %{ (%alone CALLTAPE=off %t.read-only %t && %edges %t.tape) | %exactly %s --check-prefixes=SAME,CHECK %}
//
// PATCHED: code differs while off: 1
// SAME: code differs while off: 0
// EARLY: main -> early 1
// EARLY: (none) -> main 1
// EARLY: main -> stops 1
// CHECK: starts -> wanted 3
// CHECK: main -> work 1
// CHECK: wanted -> work 3
// CHECK: problem Recording was off for some of the run{{.*}}
//
// The time for which recording was off belongs to no call.
// RUN: %record %t sleep && %calltape report --min-time 200ms %t.tape 2>&1 | not grep -E ' (stops|main|early)  '

#include <calltape/calltape.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile int sink;

static void work(void) { ++sink; }
static void early(void) { ++sink; }
static void wanted(void) {
  work();
  ++sink;
}
static void unwanted(void) {
  work();
  ++sink;
}

static void stops(void) {
  calltape_stop();
  ++sink;
}

static int starts(void) {
  errno = EDOM;
  const int error = calltape_start();
  for (int i = 0; i < 3; ++i) wanted();
  return error != 0 || errno != EDOM;
}

int main(int argc, char** argv) {
  (void)argv;
  unsigned char off[32];
  early();
  stops();
  memcpy(off, (const void*)work, sizeof off);
  unwanted();
  if (argc > 1) usleep(250000);
  if (starts()) return 1;
  work();
  printf("code differs while off: %d\n", memcmp(off, (const void*)work, sizeof off) != 0);
  calltape_stop();
  unwanted();
  fflush(stdout);
  _exit(0);  // The flight recorder must notice this even while it is off.
}
