// Hooks go in before the link. They survive each kind of LTO, and do not keep it from vectorising.
//
// RUN: rm -rf %t && split-file %s %t && cd %t && code=%if clang-14 %{CODE%} %else %{CODE,FRAME%}
// DEFINE: %{check} = main.c other.c -o program && %trace ./program | FileCheck %s \
// DEFINE:   && llvm-objdump -d --disassemble-symbols=sum program | FileCheck %s --check-prefixes=$code
// RUN: %cc -flto=thin %{check}
// RUN: %cc -flto=full %{check}
// RUN: %if lld %{ %cc -flto=thin -fuse-ld=lld %{check} %}
// RUN: %if lld && !clang-14 %{ %cc -flto -ffat-lto-objects -fuse-ld=lld %{check} %}
// RUN: %if !clang-14 %{ %cc -flto -ffat-lto-objects -c main.c other.c && %cc main.o other.o -o program \
// RUN:   && %trace ./program | FileCheck %s %}

// CHECK: total 5999
// CHECK: calls local 1 main.c:
// CHECK: calls local 2 other.c:
// CHECK: calls sum 2 other.c:

// The frame address costs no instruction, except that Clang 14 holds it in a register after the link.
// FRAME-NOT:  %r10
// CODE:       paddd
// FRAME:      <__calltape_charge>
// FRAME-NEXT: <__calltape_exit>

//--- main.c
#include <stdio.h>

int sum(const int* values, int count);

static int local(int value) { return value - 1; }
static int (*volatile pointer)(int) = local;

int main(int argc, char** argv) {
  (void)argv;
  static int values[4000];
  for (int i = 0; i < 4000; ++i) values[i] = argc;
  printf("total %d\n", pointer(sum(values, 4000 * argc) + sum(values, 2000 * argc)));
  return 0;
}

//--- other.c
static int local(int value) { return value; }

int sum(const int* values, int count) {
  int total = 0;
  count = local(count);
  for (int i = 0; i < count; ++i) total += values[i];
  return total;
}
