// Arguments, results, marks, counters and pauses reach the formats that have a time axis.
//
// REQUIRES: once
// RUN: %calltape cc --values 'take*' %compiler %s -o %t && %calltape record --exact -o %t.tape -- %t
// RUN: %check_exports %t.tape | FileCheck %s
// RUN: %check_exports %t.tape --where 'end=-7' | FileCheck %s --check-prefix=WHERE
//
// CHECK: counter queue {"value": 2.5}
// CHECK-NEXT: counter queue {"value": -3.0}
// CHECK: B take {}
// CHECK-NEXT: mark inside {}
// CHECK-NEXT: E {"arg_end": -7, "arg_key": "alpha", "arg_ratio": 0.5, "arg_color": "GREEN", "return": true}
// CHECK-SAME: arg_end=-7; arg_key="alpha"; arg_ratio=0.5; arg_color=GREEN; return=true
// CHECK: E {"arg_end": 8, "arg_key": "NULL", "arg_ratio": 1000.0, "arg_color": "RED", "return": false}
// CHECK: E {"arg_point": {"x": 1, "y": -2}, "arg_big": "18446744073709551615", "arg_letter": "'q'"}
// CHECK: pause recording paused for
// CHECK-NOT: B unrecorded
//
// WHERE: B take {}
// WHERE-NEXT: mark inside {}
// WHERE-NEXT: E {"arg_end": -7,
// WHERE: main -> take 1
//
// JSON has no number for infinity.
// RUN: %record %t infinite && %calltape export --format chrome -o - %t.tape | %python -m json.tool > %t.json
// RUN: grep '"name": "queue = inf"' %t.json && grep '"arg_ratio": "inf"' %t.json

#include <calltape/calltape.h>
#include <math.h>
#include <stdbool.h>

enum Color { RED, GREEN };
struct Point {
  int x, y;
};

static bool take(int end, const char* key, double ratio, enum Color color) {
  calltape_mark("inside");
  return end < 0 && key && ratio > 0 && color == GREEN;
}

static void take_more(struct Point point, unsigned long big, char letter) {}
static void unrecorded(void) {}

int main(int argc, char** argv) {
  calltape_counter("queue", 2.5);
  take(-7, "alpha", 0.5, GREEN);
  take(8, 0, argc > 1 ? INFINITY : 1000, RED);
  take_more((struct Point){1, -2}, -1UL, 'q');
  calltape_counter("queue", argc > 1 ? INFINITY : -3);
  calltape_stop();
  unrecorded();
  calltape_start();
  calltape_mark("again");
}
