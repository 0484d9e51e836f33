// Flags that change how code is emitted change nothing in the trace, not even its lines and pointer names.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{check} = %s -o program && %trace ./program | FileCheck %s
// RUN: %cc -Wall -Wextra -Werror -g -fcf-protection -fstack-protector-all -fno-omit-frame-pointer %{check}
// RUN: %cc -masm=intel %if clang %{ -fno-integrated-as %} %{check}
// RUN: %cc -save-temps %{check}
// RUN: %cc -fno-lto -S %s -o program.s && %cc program.s -o program && %trace ./program | FileCheck %s
//
// Lines need no debug information, and none is added.
// RUN: %cc -fno-lto -c %s -o program.o
// RUN: readelf --wide --sections program.o | FileCheck %s --check-prefix=SECTIONS --implicit-check-not=.debug
// SECTIONS: calltape_sites

#include <stdio.h>

// CHECK: sum 9900
// CHECK: calls twice 100 {{.*}}flags.c:[[@LINE+1]]
static int twice(int value) { return 2 * value; }

static const struct {
  int (*apply)(int);
} kOperations = {twice};

int main(int argc, char** argv) {
  (void)argv;
  int sum = 0;
  // CHECK: edge main -> twice 100 via kOperations.apply at {{.*}}flags.c:[[@LINE+1]]
  for (int i = 0; i < 100 * argc; ++i) sum += kOperations.apply(i);
  printf("sum %d\n", sum);
  return 0;
}
