// After a tail call into untraced code, the next callee's frame is lower if it has arguments on the stack.
// It is no callback for all that.
//
// RUN: %compiler -O2 -c %S/Inputs/untraced.c -o %t.o
// RUN: %cc %s %t.o -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
//
// CHECK: main -> by_value 3
// CHECK: main -> leave 9
// CHECK: (none) -> main 1
// CHECK: main -> many 3
// CHECK: main -> under_array 3

#include "Inputs/untraced.h"

struct large {
  long values[40];
};

static volatile long effect;

void leave(void) { do_nothing(); }
void by_value(struct large large) { effect = large.values[effect & 1]; }
void many(long a, long b, long c, long d, long e, long f, long g, long h) {
  effect = a + b + c + d + e + f + g + h;
}
void under_array(volatile char* array) { array[0] = 0; }

int main(int argc, char** argv) {
  const struct large large = {{argc}};
  for (int i = 0; i < 3; ++i) {
    leave();
    many(effect, effect, effect, effect, effect, effect, effect, effect);
    leave();
    by_value(large);
    leave();
    char array[argc * 256];
    under_array(array);
  }
}
