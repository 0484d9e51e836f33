// Arguments, results, errno and locals come through hooks unchanged. The loop is long enough for each hook to
// read the clock and to run out of space.
//
// RUN: %cc %s -o %t && %trace %t | FileCheck %s

#include <complex.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct pair {
  long first, second;
};
struct mixed {
  double real;
  long whole;
};
struct large {
  long values[8];
};

double sum_variadic(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += va_arg(arguments, double) * va_arg(arguments, int);
  va_end(arguments);
  return sum;
}

long weigh(long a, long b, long c, long d, long e, long f, long g, long h) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

long double halve(long double value) { return value / 2; }
long double complex turn(long double complex value) { return -cimagl(value) + creall(value) * I; }
__int128 widen(long value) { return (__int128)value << 64 | 5; }
struct pair make_pair(long value) { return (struct pair){value, -value}; }
struct mixed make_mixed(long value) { return (struct mixed){0.5 * (double)value, value}; }

struct large shift(struct large from) {
  from.values[7] += from.values[0];
  return from;
}

// A leaf's locals would be in the red zone, where the hook's own call writes.
long leaf_with_locals(long value) {
  volatile long locals[8];
  for (int i = 0; i < 8; ++i) locals[i] = value + i;
  long sum = 0;
  for (int i = 0; i < 8; ++i) sum += locals[i];
  return sum;
}

long with_aligned_and_dynamic_locals(long count) {
  _Alignas(64) volatile long aligned = count;
  volatile long dynamic[count % 4 + 1];
  dynamic[0] = leaf_with_locals(count);
  return aligned + dynamic[0];
}

static int count_faults(long i) {
  errno = (int)i;
  const struct pair pair = make_pair(i);
  const struct mixed mixed = make_mixed(i);
  const long double complex turned = turn((long double)i + 2 * I);
  int faults = sum_variadic(2, 0.5, 2, (double)i, 3) != (double)(1 + 3 * i);
  faults += weigh(i, 1, 1, 1, 1, 1, 1, i) != 9 * i + 27;
  faults += halve(i) != i / 2.0L || creall(turned) != -2 || cimagl(turned) != i;
  faults += widen(i) != ((__int128)i << 64 | 5);
  faults += pair.first != i || pair.second != -i || mixed.real != 0.5 * (double)i || mixed.whole != i;
  faults += shift((struct large){{i, 0, 0, 0, 0, 0, 0, 1}}).values[7] != i + 1;
  faults += with_aligned_and_dynamic_locals(i) != 9 * i + 28;
  return faults + (errno != i);
}

int main(void) {
  int faults = 0;
  for (long i = 0; i < 50000; ++i) faults += count_faults(i);
  printf("faults %d\n", faults);
  return 0;
}

// CHECK: faults 0
// CHECK: edge count_faults -> halve 50000
// CHECK: edge count_faults -> make_mixed 50000
// CHECK: edge count_faults -> make_pair 50000
// CHECK: edge count_faults -> shift 50000
// CHECK: edge count_faults -> sum_variadic 50000
// CHECK: edge count_faults -> turn 50000
// CHECK: edge count_faults -> weigh 50000
// CHECK: edge count_faults -> widen 50000
// CHECK: edge with_aligned_and_dynamic_locals -> leaf_with_locals 50000
