// Callbacks that end in a tail call to the C library leave no exit. The next one is still no callee of
// theirs.
//
// RUN: %compiler -O2 -c %S/Inputs/untraced.c -o %t.o
// RUN: %cc %s %t.o -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
//
// CHECK: (none) -> main 1
// CHECK: main -> on_read 10
// CHECK: main -> on_timer 10
// CHECK: main -> on_write 10
// CHECK: on_timer -> tick 10

#include <stdlib.h>
#include <unistd.h>

#include "Inputs/untraced.h"

static void tick(void) { srand(1); }
static void on_read(void) { getppid(); }
static void on_timer(void) { tick(); }
static void on_write(void) { srand(2); }

int main(void) {
  const Callback callbacks[] = {on_read, on_timer, on_write, NULL};
  event_loop(callbacks, 10);
}
