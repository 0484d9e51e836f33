// A jump lands in untraced code, which calls back from above the frames that were left or from below them.
//
// RUN: %compiler -O2 -c %S/Inputs/untraced.c -o %t.o
// RUN: %cc %s %t.o -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
//
// CHECK: main -> after 2
// CHECK: main -> body 2
// CHECK: main -> deep_handler 1
// CHECK: body -> fail 2
// CHECK: (none) -> main 1
// CHECK: main -> shallow_handler 1

#include "Inputs/untraced.h"

static volatile int effect;

static void after(void) {}
static void deep_handler(void) {}
static void shallow_handler(void) {}

static void fail(void) {
  bail_out();
  effect = 1;
}

static void body(void) {
  fail();
  effect = 2;
}

int main(void) {
  protect(body, shallow_handler, 0);
  after();
  protect(body, deep_handler, 1);
  after();
}
