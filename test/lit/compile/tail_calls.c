// A tail call stays one: these chains would need far more stack than the program has.
//
// REQUIRES: optimized
// RUN: %cc %s -o %t && (ulimit -s 1024 && %trace %t) | FileCheck %s

#include <stdio.h>

#define REAL_FUNCTION __attribute__((noinline))

static volatile long effect;

// Direct, with several returns that the optimiser merges.
REAL_FUNCTION long pong(long left);
REAL_FUNCTION long ping(long left) {
  if (left == 0) return 7;
  if (left % 4 == 0) return pong(left - 1);
  effect = left;
  return pong(left - 1);
}
long pong(long left) { return left == 0 ? 8 : ping(left - 1); }

// Through a pointer, with no result.
static void (*volatile next_step)(long);
static void step(long left) {
  if (left != 0) next_step(left - 1);
}

// With an argument on the stack that is passed on as it came.
REAL_FUNCTION long wide_back(long left, long b, long c, long d, long e, long f, long g);
REAL_FUNCTION long wide(long left, long b, long c, long d, long e, long f, long g) {
  return left == 0 ? b + c + d + e + f + g : wide_back(left - 1, b, c, d, e, f, g);
}
long wide_back(long left, long b, long c, long d, long e, long f, long g) {
  effect = left;
  return wide(left, b, c, d, e, f, g);
}

int main(void) {
  next_step = step;
  step(200000);
  const long one = effect + 1;
  printf("results %ld %ld\n", ping(400000), wide(200000, one, one, one, one, one, one));
  return 0;
}

// CHECK: results 7 6
// CHECK: calls ping 200001
// CHECK: calls pong 200000
// CHECK: calls step 200001
// CHECK: calls wide 200001
// CHECK: edge ping -> pong 200000
// CHECK: edge step -> step 200000 via next_step
