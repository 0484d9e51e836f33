// A slow call is kept whole, although the thread then has more events than the recorder may hold.
//
// REQUIRES: once
// RUN: %cc %s -o %t && %calltape record --slow 'handle>20ms' --slow-size 1M -o %t.tape -- %t
// RUN: %calltape report --min-time 20ms %t.tape | FileCheck %s
// CHECK: {{^ +}}1 {{[^~]*}} nap

#include <unistd.h>

static volatile int sink;

static void leaf(void) { ++sink; }

static void nap(void) {
  usleep(25000);
  ++sink;
}

static void handle(void) {
  nap();
  ++sink;
}

int main(void) {
  handle();
  for (int i = 0; i < 3000000; ++i) leaf();
}
