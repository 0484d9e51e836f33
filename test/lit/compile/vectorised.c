// Counting a loop's work does not keep it from being vectorised, also where that happens after an LTO link.
//
// REQUIRES: optimized
// RUN: %cc -O3 %s -o %t && %trace %t | FileCheck %s
// RUN: objdump -d --no-show-raw-insn %t | sed -n '/^[0-9a-f]* <scale[.>]/,/^$/p' | grep -q mulps
// RUN: objdump -d --no-show-raw-insn %t | sed -n '/^[0-9a-f]* <sum_rows[.>]/,/^$/p' | grep -q paddd

#include <stdio.h>

enum { kMost = 1024 };
float reals[kMost];
int table[kMost][kMost];

void scale(float* values, int count, float factor) {
  for (int i = 0; i < count; ++i) values[i] *= factor;
}

int sum_rows(int rows, int columns) {
  int sum = 0;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) sum += table[row][column];
  }
  return sum;
}

int main(void) {
  volatile int count = kMost - 1;
  for (int i = 0; i < count; ++i) reals[i] = (float)(table[i][i] = i);
  scale(reals, count, (float)count);
  printf("results %.0f %d\n", reals[2], sum_rows(count, count));
  return 0;
}

// CHECK: results 2046 522753
// CHECK-DAG: calls scale 1
// CHECK-DAG: calls sum_rows 1
