// A callback belongs to the function that called the library, also when both end in tail calls to it.
//
// RUN: %cc %s -o %t
// RUN: (%record %t && %edges %t.tape) | %exactly %s
//
// CHECK: [[#COMPARISONS:]] comparisons
// CHECK: main -> after 1
// CHECK: sort -> compare [[#COMPARISONS]]
// CHECK: (none) -> main 1
// CHECK: main -> sort 1

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char words[200][8];
static int comparisons;

static void after(void) {}

static int compare(const void* left, const void* right) {
  ++comparisons;
  return strcmp(left, right);
}

static void sort(void) { qsort(words, 200, sizeof words[0], compare); }

int main(void) {
  for (int i = 0; i < 200; ++i) snprintf(words[i], sizeof words[i], "%d", i * 37 % 200);
  sort();
  after();
  printf("%d comparisons\n", comparisons);
}
