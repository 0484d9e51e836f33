// A function that never returns needs no frame of its own, but its callees must not seem to replace it.
// Only an LTO link can tell that of first() and second().
//
// REQUIRES: emulated
// RUN: %cc -DOTHER_FILE -c %s -o %t.o && %cc %s %t.o -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
//
// CHECK: main -> first 1
// CHECK: second -> last 1
// CHECK: last -> leave 1
// CHECK: (none) -> main 1
// CHECK: first -> second 1

#include <stdlib.h>

void last(void);

#ifdef OTHER_FILE
static void leave(void) { exit(0); }
void last(void) { leave(); }
#else
static volatile int effect;

static void second(void) {
  last();
  effect = 2;
}

static void first(void) {
  second();
  effect = 1;
}

int main(void) { first(); }
#endif
