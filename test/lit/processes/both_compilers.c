// Objects from GCC and from Clang call each other in one program, whichever links it.
//
// REQUIRES: once, both-compilers
// RUN: %calltape cc %gcc -O2 -c %s -o %t.gcc.o
// RUN: %calltape cc %clang -O2 -c %s -o %t.clang.o
// RUN: %calltape cc %gcc %t.gcc.o %t.clang.o -o %t && %record %t && %edges %t.tape | %exactly %s
// RUN: %calltape cc %clang %t.gcc.o %t.clang.o -o %t && %record %t && %edges %t.tape | %exactly %s
//
// CHECK: from_gcc -> from_clang 5
// CHECK: from_clang -> from_gcc 5
// CHECK: main -> from_gcc 1
// CHECK: (none) -> main 1

int from_clang(int depth);
int from_gcc(int depth);

#ifdef __clang__
int from_clang(int depth) { return from_gcc(depth - 1) + 1; }
int main(void) { return from_gcc(5) != 5; }
#else
int from_gcc(int depth) { return depth == 0 ? 0 : from_clang(depth); }
#endif
