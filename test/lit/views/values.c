// Values, marks, counters and pauses in the views, and --where.
// REQUIRES: once
// RUN: %calltape cc --values lookup --values scale --calls getpid %compiler -O2 %s -o %t
// RUN: %calltape record -o %t.tape -- %t
// DEFINE: %{query} = %python %S/Inputs/query.py
//
// RUN: %calltape replay %t.tape | FileCheck %s
// CHECK:      main
// CHECK-NEXT:   lookup(key="alpha", id=7, color=RED) = 15 x3
// CHECK-NEXT:     hash
// CHECK-NEXT:   lookup(key="a\x1b[0m\n", id=8, color=GREEN) = 17
// CHECK-NEXT:     hash
// CHECK-NEXT:   mark "half <way>"
// CHECK-NEXT:   lookup(key=NULL, id=-4, color=RED) = -7
// CHECK-NEXT:     hash
// CHECK-NEXT:   scale(point={x=3, y=4}, big=18446744073709551615, by=inf) = inf
// CHECK-NEXT:   counter "depth" = 2.5
// CHECK-NEXT:   getpid [untraced]
// CHECK-NEXT: (recording was off)
// CHECK-NEXT: main [began earlier]
// CHECK-NEXT:   hash
//
// RUN: %calltape replay --json -f scale %t.tape | %{query} \
// RUN:   '[argument.get("value") for argument in threads[0]["calls"][0]["arguments"]], switched_off' \
// RUN:   | grep -Fx "([None, 18446744073709551615, 'inf'], True)"
// RUN: %calltape info --json %t.tape | %{query} 'marks, counter_values, calls, lost_events' | grep -Fx '(1, 1, 14, 0)'
//
// DEFINE: %{calls} = %{query} 'sorted((f["name"], f["calls"]) for f in functions)'
// RUN: %calltape report --json --where 'key=al*' %t.tape | %{calls} | grep -Fx "[('hash', 3), ('lookup', 3)]"
// RUN: %calltape report --json --where 'return<0' %t.tape | %{calls} | grep -Fx "[('hash', 1), ('lookup', 1)]"
// RUN: %calltape report --json --where 'point.x>=3' %t.tape | %{calls} | grep -Fx "[('scale', 1)]"
// RUN: %calltape graph --json --where color=RED --where 'id!=7' %t.tape \
// RUN:   | %{query} 'sorted((e["caller"], e["callee"], e["calls"]) for e in edges)' \
// RUN:   | grep -Fx "[('lookup', 'hash', 1), ('main', 'lookup', 1)]"
//
// RUN: %calltape replay --where point.z=1 %t.tape 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: --where 'point.z=1': no function has a value named point.z. There are point.x, point.y,
// RUN: %calltape replay --where 'id<seven' %t.tape 2> %t.error; test $? = 2
// RUN: FileCheck %s --check-prefix=WRONG < %t.error
// WRONG: --where: 'id<seven' needs a number after <
#include <calltape/calltape.h>
#include <math.h>
#include <stdint.h>
#include <unistd.h>

enum color { RED, GREEN };
struct point {
  int x, y;
};

volatile int sink;

void hash(void) { ++sink; }

int lookup(const char* key, int id, enum color color) {
  hash();
  sink = key != NULL && color == RED;
  return 2 * id + 1;
}

double scale(struct point point, uint64_t big, double by) { return (point.x + point.y + (double)big) * by; }

int main(void) {
  for (int i = 0; i < 3; ++i) lookup("alpha", 7, RED);
  lookup("a\033[0m\n", 8, GREEN);
  calltape_mark("half <way>");
  lookup(NULL, -4, RED);
  scale((struct point){3, 4}, UINT64_MAX, INFINITY);
  calltape_counter("depth", 2.5);
  sink = getpid();
  calltape_stop();
  hash();
  calltape_start();
  hash();
  return 0;
}
