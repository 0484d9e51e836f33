// A static initialiser ends before main() starts, and main() before the destructors, although the last call
// of each goes to untraced code.
//
// RUN: %cxx %s -o %t && %trace %t | FileCheck %s

#include <cstdio>

struct Global {
  ~Global();
};
Global::~Global() { __asm__ volatile(""); }
Global global;

int main() { return fflush(stdout); }

// CHECK: edge None -> Global::~Global 1
// CHECK: edge None -> _GLOBAL__sub_I_{{.*}} 1
// CHECK: edge None -> main 1
