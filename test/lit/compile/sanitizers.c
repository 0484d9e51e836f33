// Sanitizers find no fault in the hooks, and still find the program's own.
//
// UNSUPPORTED: lto
// RUN: %cc -fsanitize=address,undefined -fno-sanitize-recover=all %s -o %t && %trace %t | FileCheck %s
// RUN: not %calltape record -o %t.tape -- %t overflow 2>&1 | FileCheck %s --check-prefix=OVERFLOW
// RUN: %cc -fsanitize=thread %s -o %t && %trace %t | FileCheck %s
// RUN: %if clang %{ %cc -fsanitize=memory %s -o %t && %trace %t | FileCheck %s %}

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int element(const int* values, int index) { return values[index]; }

static int (*volatile accessor)(const int*, int) = element;

static int total(int count) {
  int* values = malloc(1000 * sizeof *values);
  memset(values, 0, 1000 * sizeof *values);
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += 1 + accessor(values, i);
  free(values);
  return sum;
}

int main(int argc, char** argv) {
  (void)argv;
  printf("sum %d\n", total(999 + argc));
  return 0;
}

// CHECK: sum 1000
// CHECK-NOT: {{[atm]san|ubsan}}
// CHECK: calls element 1000
// CHECK: edge main -> total 1
// CHECK: edge total -> element 1000 via accessor

// OVERFLOW: {{heap-buffer-overflow|insufficient space}}
