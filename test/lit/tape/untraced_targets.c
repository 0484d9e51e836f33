// The tape names untraced functions that were called through a pointer: one of the C library, one that an
// ifunc chose there, and a static one of the program.
//
// RUN: %compiler -O2 -c %S/Inputs/hidden.c -o %t.o
// RUN: %cc %s %t.o -o %t && %record %t && mv %t.tape %t.recorded && %alone %t && rm %t
// RUN: %edges %t.recorded | %exactly %s
// RUN: %edges %t.tape | %exactly %s
// RUN: %cc -fno-pie -no-pie %s %t.o -o %t && %record %t && %edges %t.tape | %exactly %s
//
// CHECK: main -> hidden 3
// CHECK: (none) -> main 1
// CHECK: main -> puts 1
// CHECK: main -> strlen 2

#include <stdio.h>
#include <string.h>

extern int (*volatile hidden_pointer)(const char*);

int main(void) {
  int (*volatile print)(const char*) = puts;
  size_t (*volatile measure)(const char*) = strlen;
  print("text");
  for (int i = 0; i < 2; ++i) measure("text");
  for (int i = 0; i < 3; ++i) hidden_pointer("text");
}
