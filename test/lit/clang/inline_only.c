// Code that compiles or links only when inlined still builds, and as few functions as possible lose their
// counts.
//
// RUN: %cc -Werror -D_FORTIFY_SOURCE=2 %s -o %t
// RUN: %trace %t | FileCheck %s --implicit-check-not='calls left_'
// RUN: readelf -p calltape_notes %t | FileCheck %s --check-prefix=NOTES --implicit-check-not=kept_
// RUN: %cc -flto=thin %s -o %t && %trace %t | FileCheck %s
//
// An error that the untraced build reports is still reported.
// RUN: not %cc -DWRONG -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: error: call to {{'?bad_size'?}} declared with 'error' attribute

#include <ctype.h>
#include <stdio.h>
#include <sys/select.h>

void never_defined(void);
void not_a_constant(void);
void bad_size(void) __attribute__((error("bad size")));
void bad_range(void) __attribute__((error("bad range")));

// NOTES-DAG: left_always_inline
__attribute__((always_inline)) static int left_always_inline(int value, int bits) {
  __asm__("shll %1,%0" : "+r"(value) : "i"(bits));
  return value;
}

// NOTES-DAG: left_chain_inner
// NOTES-DAG: left_chain_outer
// NOTES-DAG: left_supplier
static int left_chain_inner(int value, int bits) { return left_always_inline(value, bits + 1); }
static int left_chain_outer(int value, int bits) { return left_chain_inner(value, bits); }
static int left_supplier(int bytes) { return 2 * bytes; }
static int kept_shifter(int value) {
  return left_chain_outer(value, left_supplier(1)) + left_chain_outer(value, left_supplier(2));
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

// These calls never run, so it is enough that their callees may be missing.
static int kept_is_power(int size) { return (size & (size - 1)) == 0; }
static int kept_load(const void* from, int size) {
  if (!kept_is_power(size)) never_defined();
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

// glibc's macros test for constants only as a shortcut.
static int kept_uses_macros(int character, int descriptor) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(descriptor, &set);
  return tolower(character) + FD_ISSET(descriptor, &set);
}

int main(int argc, char** argv) {
  (void)argv;
#ifdef WRONG
  kept_load(&argc, 2);
#endif
  printf("results %d %d %d %d %d\n", kept_shifter(argc), left_needs_constant(1) + left_needs_constant(2),
         left_checks_range(3) + left_checks_range(4), kept_load(&argc, 1) + kept_load(&argc, 4),
         kept_uses_macros('A', 3));
  return 0;
}

// CHECK: results 40 3 7 2 98
// CHECK: calls kept_is_power 2
// CHECK: calls kept_load 2
// CHECK: calls kept_shifter 1
// CHECK: calls kept_uses_macros 1
