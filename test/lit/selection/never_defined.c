// A call that only inlining would remove does not break the link, and the functions around it keep their
// counts.
//
// REQUIRES: optimized
// RUN: %cc %s -o %t && %trace %t | FileCheck %s
//
// An error that the untraced build reports is still reported.
// RUN: not %cc -DSIZE=2 %s -o %t 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: {{error.*bad_size|bad_size.*error}}

#include <stdio.h>

#ifndef SIZE
#define SIZE 4
#endif

void never_defined(int value);
void bad_size(void) __attribute__((error("bad size")));

static int feature_enabled(void) { return 0; }
static int has_feature(int feature) { return feature == 1 || feature == 4; }
static int is_power(int size) { return (size & (size - 1)) == 0; }

static void start_feature(void) { never_defined(0); }

static int load(const void* from, int size) {
  if (!is_power(size)) never_defined(size);
  switch (size) {
    case 1:
      return *(const char*)from;
    case 4:
      return *(const int*)from;
    default:
      bad_size();
      return 0;
  }
}

static int load_twice(const void* from, int size) { return load(from, size) + load(from, size); }

int main(int argc, char** argv) {
  (void)argv;
  if (feature_enabled()) start_feature();
  if (has_feature(2)) never_defined(2);
  if (has_feature(4)) printf("sum %d\n", load(&argc, 1) + load_twice(&argc, SIZE));
  return 0;
}

// CHECK: sum 3
// CHECK: calls feature_enabled 1
// CHECK: calls has_feature 2
// CHECK: calls is_power 3
// CHECK: calls load 3
// CHECK: calls load_twice 1
