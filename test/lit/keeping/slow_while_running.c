// The tape of --slow is whole and current while the program runs, also for a call that has not returned. Time
// that an untraced event loop spends idle after a callback is not the callback's.
//
// REQUIRES: once
// RUN: %compiler -O2 -c %S/../control-flow/Inputs/untraced.c -o %t.o
// RUN: %cc %s %t.o -o %t
// RUN: %calltape record -o %t.tape --slow 'handle>1ms' --slow 'on_*>250ms' -- %t \
// RUN:   "until %summary %t.tape 2> /dev/null | tee %t.idle | grep 'slow handle' > /dev/null; do sleep 0.05; done" \
// RUN:   "until %summary %t.tape | tee %t.busy | grep -c 'slow handle' | grep -q 2; do sleep 0.05; done" 2> %t.log
// RUN: cat %t.idle %t.busy %t.log | FileCheck %s --implicit-check-not=damaged
//
// CHECK: slow handle
// CHECK: ending running
// CHECK: slow handle
// CHECK: slow handle
// CHECK: ending running
// CHECK: --slow 'handle>1ms': 2 of 2 calls took longer
// CHECK: --slow 'on_*>250ms': no call took longer
// CHECK: --slow 'on_*>250ms': 1 call may have taken longer

#include <calltape/attributes.h>
#include <stdlib.h>
#include <unistd.h>

#include "../control-flow/Inputs/untraced.h"

static int handle(const char* command) { return (command ? system(command) : usleep(5000)) + 1; }

static void on_read(void) { getppid(); }

CALLTAPE_SKIP static void idle(void) { usleep(300000); }

int main(int argc, char** argv) {
  alarm(60);
  handle(NULL);
  if (argc != 3 || system(argv[1]) != 0) return 1;
  handle(argv[2]);
  const Callback callbacks[] = {on_read, idle, on_read, NULL};
  event_loop(callbacks, 1);
}
