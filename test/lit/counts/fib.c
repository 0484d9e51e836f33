// Compilers turn one of fib's two calls into a loop and inline the other. The count stays that of the source.
//
// RUN: %cc %s -o %t
// RUN: %trace %t | FileCheck %s
//
// fib(n) makes 2 fib(n + 1) - 1 calls.
// CHECK: calls fib 21891 {{.*}}fib.c

static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

int main(void) { return fib(20) != 6765; }
