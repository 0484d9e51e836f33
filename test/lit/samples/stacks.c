// The stack of a sample is whole and true: through untraced code, tail calls and signal handlers, when it is
// deeper than its copy, and among calls that are far shorter than the time between two stamps.
//
// RUN: %plain_cc -shared -fPIC %S/Inputs/vendor.c -o %t.so
// RUN: %cc -I%S/Inputs %s %t.so -o %t
// RUN: %record %t && %stacks %t.tape | FileCheck %s --implicit-check-not=calltape
// RUN: %if once %{ %calltape record --exact -o %t.tape -- %t && %stacks %t.tape | FileCheck %s %}
//
// The site records name the traced functions, and tell the hooks, without any symbols.
// RUN: %if optimized %{ strip %t && %record %t && %stacks %t.tape | FileCheck %s --implicit-check-not=';stacks.c.tmp+{{.* [0-9][0-9]}}' %}
//
// CHECK-DAG: {{^}}main;descend*101;burn {{[1-9]}}
// CHECK-DAG: {{^}}main;big_frame {{[1-9]}}
// CHECK-DAG: {{^}}main;calls_vendor;vendor_work;vendor_inner {{[1-9]}}
// CHECK-DAG: {{^}}main;vendor_call;callback;burn {{[1-9]}}
// CHECK-DAG: {{^}}main;vendor_call;(frames left out);deep_callback;descend*21;burn {{[1-9]}}
// CHECK-DAG: {{^}}main;vendor_descend;(frames left out);vendor_descend*{{[0-9]}};vendor_inner {{[1-9]}}
// CHECK-DAG: {{^}}main;raise;{{(.*;)?}}handler;burn {{[1-9]}}
// CHECK-DAG: {{^}}main;take_turns;mostly;spin {{[1-9][0-9]}}
// CHECK-DAG: {{^}}main;take_turns;rarely;spin {{[0-9]$}}
// CHECK-DAG: {{^}}main;flurry;left;only_left
// CHECK-DAG: {{^}}main;flurry;right;only_right

#include <signal.h>

#include "burn.h"

void vendor_work(int milliseconds);
void vendor_call(void (*callback)(void));
void vendor_descend(int levels);

static void burn(void) { BURN(10); }

static void descend(int levels) {
  char room[1000];
  KEEP(room);
  levels > 0 ? descend(levels - 1) : burn();
  KEEP(room);
}

static void big_frame(void) {
  char room[100000];
  KEEP(room);
  BURN(10);
  KEEP(room);
}

static void calls_vendor(void) { vendor_work(10); }
static void callback(void) { burn(); }
static void deep_callback(void) { descend(20); }
static void handler(int signal) { burn(); }

// When optimised, the real stack is the same for both.
static void spin(int count) { SPIN(count); }
static void mostly(void) { spin(19000); }
static void rarely(void) { spin(1000); }
static void take_turns(void) { BURN_WITH(60, REPEAT(5)(mostly(), rarely())); }

static void only_left(void) { SPIN(9); }
static void only_right(void) { SPIN(9); }
static void left(void) { REPEAT(1) only_left(); }
static void right(void) { REPEAT(1) only_right(); }
static void flurry(void) { BURN_WITH(60, REPEAT(1000)(left(), right())); }

int main(void) {
  descend(100);
  big_frame();
  calls_vendor();
  vendor_call(callback);
  vendor_call(deep_callback);
  vendor_descend(30);
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  take_turns();
  flurry();
  return 0;
}
