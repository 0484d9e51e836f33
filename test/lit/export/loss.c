// A ring that has wrapped, and a time range: calls that began earlier have time but no count.
//
// REQUIRES: once
// RUN: %cc -O0 %s -o %t && env CALLTAPE_OUTPUT=%t.tape CALLTAPE_RING=256K %t
// RUN: %check_exports %t.tape --hide step | FileCheck %s
//
// CHECK: problem [[LOSS:[0-9]+ older events are lost.*]] {}
// CHECK: gap {{[0-9,]+}} events missing
// CHECK-NEXT: B main {"start": "before_tape"} start=before_tape
// CHECK-NEXT: B loop {"start": "before_tape"}
// CHECK: main -> last 1
// CHECK: pprof: [[LOSS]]
// CHECK: callgrind: [[LOSS]]
// CHECK: dot: [[LOSS]]
//
// RUN: %calltape export --format folded -o - %t.tape 2>&1 > /dev/null | grep "events are lost"
// RUN: %calltape export --format gmon -o - %t.tape 2>&1 > /dev/null | grep "events are lost"
//
// The range lies inside the call of `last`.
// RUN: begin=$(%calltape replay --json -f last %t.tape | grep -Po '"call",.*"begin_ns":\K\d+')
// RUN: %check_exports %t.tape --time $((begin + 1000))ns..$((begin + 3000))ns | FileCheck %s --check-prefix=RANGE
// RANGE: B main {"start": "before_tape"}
// RANGE-NEXT: B last {"start": "before_tape"}
// RANGE-COUNT-2: E {{.*}}"end": "unfinished"

#include <unistd.h>

static void step(void) {}
static void last(void) { usleep(1000); }

static void loop(void) {
  for (int i = 0; i < 100000; ++i) step();
}

int main(void) {
  loop();
  last();
}
