// A function that the optimiser would clone, split or merge with another has its own name and true count.
//
// RUN: %cc %s -o %t && %trace %t | FileCheck %s --implicit-check-not=calls
// RUN: %cc -O3 %s -o %t && %trace %t | FileCheck %s --implicit-check-not=calls
// RUN: %calltape cc --level binary %compiler %opt %s -o %t && %trace %t | FileCheck %s --implicit-check-not=calls

#include <stdio.h>

static volatile int effect;

struct pair {
  int used, unused;
};

// CHECK: calls constant_argument 2
__attribute__((noinline)) static void constant_argument(int scale, int value) { effect = scale * value; }

// CHECK: calls main 1

// CHECK: calls one_field 1
__attribute__((noinline)) static void one_field(const struct pair* pair) { effect = pair->used; }

// Splitting would leave a head that calls the rest.
// CHECK: calls rarely_long 3
int rarely_long(int value) {
  if (__builtin_expect(value < 100, 1)) return 0;
#define FOUR_TIMES(statement) statement statement statement statement
  FOUR_TIMES(FOUR_TIMES(printf("%d %d\n", value, effect);))
  return 0;
}

// CHECK: calls twin_a 1
// CHECK: calls twin_b 2
__attribute__((noinline)) static void twin_a(int value) { effect = value * value + effect; }
__attribute__((noinline)) static void twin_b(int value) { effect = value * value + effect; }

int main(int argc, char** argv) {
  (void)argv;
  const struct pair pair = {argc, argc};
  int (*volatile call)(int) = rarely_long;
  constant_argument(7, argc);
  constant_argument(7, effect);
  one_field(&pair);
  twin_a(argc);
  twin_b(argc);
  twin_b(effect);
  return call(1) + call(2) + call(100);
}
