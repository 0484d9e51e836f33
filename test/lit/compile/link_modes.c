// The trace is the same however the program is linked.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %cc -fPIC -c %s -o main.o
// RUN: %cc -fPIC -c %S/Inputs/library.c -o library.o
// RUN: %cc -pie main.o library.o -o pie && %trace ./pie | FileCheck %s
// RUN: %cc -static main.o library.o -o static && %trace ./static | FileCheck %s
// RUN: %cc -r main.o library.o -o both.o && %cc both.o -o partial && %trace ./partial | FileCheck %s
// RUN: %cc -shared -fPIC library.o -o library.so
// RUN: %cc main.o ./library.so -o shared && %trace ./shared | FileCheck %s
// RUN: %cc -fno-pic -no-pie %s ./library.so -o fixed && %trace ./fixed | FileCheck %s
// RUN: %cc -fno-plt %s ./library.so -o no-plt && %trace ./no-plt | FileCheck %s
//
// A hook refers to its callee without giving it an address in the executable or binding it early.
// RUN: readelf --wide --dyn-syms --relocs fixed | FileCheck %s --check-prefix=LAZY
// LAZY: R_X86_64_JUMP_SLOT {{0+}} library_entry

#include <stdio.h>

int library_entry(int value);

int main(void) {
  int sum = 0;
  for (int i = 0; i < 3; ++i) sum += library_entry(i);
  printf("sum %d\n", sum);
  return 0;
}

// CHECK: sum 12
// CHECK: calls library_entry 3
// CHECK: calls library_leaf 3
// CHECK: edge library_entry -> library_leaf 3
// CHECK: edge main -> library_entry 3
