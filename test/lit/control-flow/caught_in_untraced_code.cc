// Untraced code catches an exception and calls back, from above the frames that were left or from below them.
//
// RUN: %cxx_compiler -O2 -c %S/Inputs/catcher.cc -o %t.o
// RUN: %cxx %s %t.o -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
//
// CHECK: main -> after 2
// CHECK: main -> body 2
// CHECK: main -> deep_handler 1
// CHECK: (none) -> main 1
// CHECK: main -> shallow_handler 1
// CHECK: body -> thrower 2

void try_then(void (*body)(), void (*handler)(), bool deeper);

static volatile int effect;

static void after() {}
static void deep_handler() {}
static void shallow_handler() {}

static void thrower() {
  if (effect == 0) throw 1;
}

static void body() {
  thrower();
  effect = 1;
}

int main() {
  try_then(body, shallow_handler, false);
  after();
  try_then(body, deep_handler, true);
  after();
}
