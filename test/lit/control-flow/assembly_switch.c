// Fibers that run the same code pass control round a ring, through a switch that is written in assembly.
//
// RUN: %compiler -c %S/Inputs/switch.s -o %t.o
// RUN: %cc %s %t.o -o %t
// RUN: %record %t && %edges --any-caller fiber %t.tape | %exactly %s
//
// CHECK: fiber -> even 20
// CHECK: * -> fiber 4
// CHECK: even -> in_even 18
// CHECK: main -> in_main 10
// CHECK: odd -> in_odd 18
// CHECK: (none) -> main 1
// CHECK: fiber -> odd 20
// CHECK: even -> pass_on 20
// CHECK: main -> pass_on 10
// CHECK: odd -> pass_on 20

void switch_stack(void** from, void* to);

enum { kFibers = 4, kStackWords = 8192, kSavedRegisters = 6 };

static _Alignas(16) void* stacks[kFibers][kStackWords];
static void* saved[kFibers + 1];  // The first is main's.
static volatile int running;

static void in_even(void) {}
static void in_main(void) {}
static void in_odd(void) {}

static void pass_on(void) {
  const int from = running;
  running = (from + 1) % (kFibers + 1);
  switch_stack(&saved[from], saved[running]);
}

static void even(void) {
  pass_on();
  in_even();
}

static void odd(void) {
  pass_on();
  in_odd();
}

static void fiber(void) {
  for (;;) running % 2 ? odd() : even();
}

int main(void) {
  for (int i = 0; i < kFibers; ++i) {
    stacks[i][kStackWords - 2] = (void*)fiber;
    saved[i + 1] = (void*)&stacks[i][kStackWords - 2 - kSavedRegisters];
  }
  for (int i = 0; i < 10; ++i) {
    pass_on();
    in_main();
  }
}
