// A static initialiser ends before main() starts, although its last call goes to untraced code.
//
// RUN: %cxx %s -o %t && %trace %t | FileCheck %s

struct Global {
  ~Global();
};
Global::~Global() { __asm__ volatile(""); }
Global global;

int main() { return 0; }

// CHECK: edge None -> _GLOBAL__sub_I_initialisers.cc 1
// CHECK: edge None -> main 1
