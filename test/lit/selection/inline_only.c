// Code that compiles only when it is inlined still builds, and the program lists what was left to the
// optimiser.
//
// REQUIRES: optimized
// RUN: %cc -D_FORTIFY_SOURCE=2 %s -o %t && %trace %t | FileCheck %s
// RUN: readelf -p calltape_notes %t | FileCheck %s --check-prefix=NOTES --implicit-check-not=kept_

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/select.h>

void not_a_constant(void);
void bad_range(void) __attribute__((error("bad range")));

__attribute__((always_inline)) static inline int shift(int value, int bits) {
  __asm__("shll %1,%0" : "+r"(value) : "i"(bits));
  return value;
}

// NOTES-DAG: left_inner
// NOTES-DAG: left_outer
// NOTES-DAG: left_supplier
static int left_inner(int value, int bits) { return shift(value, bits + 1); }
static int left_outer(int value, int bits) { return left_inner(value, bits); }
static int left_supplier(int bytes) { return 2 * bytes; }
static int kept_shifter(int value) {
  return left_outer(value, left_supplier(1)) + left_outer(value, left_supplier(2));
}

// NOTES-DAG: left_needs_constant
static int left_needs_constant(int value) {
  if (!__builtin_constant_p(value)) not_a_constant();
  return value;
}

// NOTES-DAG: left_checks_range
static int left_checks_range(int value) {
  if (!__builtin_constant_p(value) || value > 9) bad_range();
  return value;
}

// The C library tests for constants only as a shortcut.
static int kept_uses_macros(int character, int descriptor, int flags) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(descriptor, &set);
  return tolower(character) + FD_ISSET(descriptor, &set) + open("", flags);
}

int main(int argc, char** argv) {
  (void)argv;
  printf("results %d %d %d %d\n", kept_shifter(argc), left_needs_constant(1) + left_needs_constant(2),
         left_checks_range(3) + left_checks_range(4), kept_uses_macros('A', 3, O_RDONLY));
  return 0;
}

// CHECK: results 40 3 7 97
// CHECK: calls kept_shifter 1
// CHECK: calls kept_uses_macros 1
