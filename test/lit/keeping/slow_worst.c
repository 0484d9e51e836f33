// --slow keeps the worst N of each rule with what other threads did meanwhile, and counts all that it leaves
// out.
//
// REQUIRES: once
// RUN: %cc %s -o %t -pthread
// RUN: %record %t && %summary %t.tape | grep events > %t.log
// RUN: %calltape record -o %t.tape --slow 'handle>1ms' --worst 2 --slow 'flood > 1ms' --slow-size 256K -- %t \
// RUN:   2>> %t.log
// RUN: %summary %t.tape >> %t.log
// RUN: %exactly %s --check-prefix=COUNTS --input-file <(grep -e ^events -e ^calltape: -e ^slow %t.log)
// RUN: FileCheck %s --input-file %t.log
//
// COUNTS: events {{[0-9]+}} + 0 = [[#ALL:]]
// COUNTS: calltape: --slow 'handle>1ms': {{[0-9]+}} of 4,004 calls took longer, up to {{.*}}; kept the worst 2
// COUNTS: calltape: --slow 'flood > 1ms': 1 of 1 call took longer, up to {{.*}}; kept all
// COUNTS: slow flood {{.*}}
// COUNTS: slow handle {{[2-9][0-9][0-9]}}
// COUNTS: slow handle {{[2-9][0-9][0-9]}}
// COUNTS: events {{[0-9]{4,5} }}+ {{[0-9]+}} = [[#ALL]]
//
// The start and the end of a call that is too long to keep, and only the helpers of the two worst requests:
// CHECK:     calls flood 1
// CHECK:     calls flood_begins 1
// CHECK:     calls flood_ends 1
// CHECK:     calls help_with_worst 2
// CHECK-NOT: help_with_other

#include <pthread.h>
#include <unistd.h>

static volatile int sink;

static void quick(void) { sink = 1; }
static void flood_begins(void) { sink = 2; }
static void flood_ends(void) { sink = 3; }
static void help_with_worst(void) { sink = 4; }
static void help_with_other(void) { sink = 5; }

static void flood(void) {
  flood_begins();
  for (int i = 0; i < 3000000; ++i) quick();
  flood_ends();
}

static void* help(void* milliseconds) {
  (long)milliseconds >= 200 ? help_with_worst() : help_with_other();
  usleep((long)milliseconds * 1000);
  return NULL;
}

static void handle(long milliseconds) {
  quick();
  if (milliseconds == 0) return;
  pthread_t helper;
  pthread_create(&helper, NULL, help, (void*)milliseconds);
  pthread_join(helper, NULL);
}

int main(void) {
  static const long kDelays[] = {3, 220, 2, 200};
  for (int round = 0; round < 4; ++round) {
    handle(kDelays[round]);
    for (int i = 0; i < 1000; ++i) handle(0);
  }
  flood();
}
