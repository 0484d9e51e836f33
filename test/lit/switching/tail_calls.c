// A function that is on and ends by a tail call is timed to its true end, although its callee was off.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %cc -DLIBRARY -shared -fPIC %s -o libslow.so && %cc %s -L. -lslow -Wl,-rpath,%t -o program
// RUN: %compiler %S/Inputs/read_only_code.c -o read-only
// DEFINE: %{check} = %calltape report --min-time 4ms --sort name %t.tape | FileCheck %s
// RUN: %alone CALLTAPE_ONLY='by_*' ./program && %{check}
// RUN: %alone CALLTAPE_ONLY='by_*' ./read-only ./program && %{check}
// RUN: %alone CALLTAPE_SKIP='*slow*,main' ./program && %{check}
// RUN: %calltape record --only 'by_*' --slow 'by_*>4ms' -o %t.tape -- ./program 2>&1 | grep '6 of 6 calls'
//
// CHECK: {{^ +}}2 {{[^~]*}} by_library
// CHECK: {{^ +}}2 {{[^~]*}} by_name
// CHECK: {{^ +}}2 {{[^~]*}} by_pointer

#include <unistd.h>

#ifdef LIBRARY
static int slow_inside(int value) { return usleep(5000) + value; }
int slow_in_library(int value) { return slow_inside(value + 1); }
#else
int slow_in_library(int value);

static int slow(int value) { return usleep(5000) + value; }
static int slow_target(int value) { return usleep(5000) - value; }
static int slow_relay(int value) { return slow_target(value + 2); }
static int (*volatile pointer)(int) = slow_relay;

static int by_name(int value) { return slow(value); }
static int by_pointer(int value) { return pointer(value); }
static int by_library(int value) { return slow_in_library(value); }

int main(void) {
  volatile int sum = 0;
  for (int i = 0; i < 2; ++i) sum += by_name(i) + by_pointer(i) + by_library(i);
}
#endif
