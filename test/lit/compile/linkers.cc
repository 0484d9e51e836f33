// Site records stay with the code that the linker keeps, and go with the code that it drops.
//
// RUN: %cxx -ffunction-sections -c %s -o %t.main.o
// RUN: %cxx -ffunction-sections -c %S/Inputs/other_file.cc -o %t.other.o
// DEFINE: %{linker} = bfd
// DEFINE: %{check} = %cxx -ffunction-sections -fuse-ld=%{linker} -Wl,--gc-sections %t.main.o %t.other.o -o %t \
// DEFINE:   && %trace %t | FileCheck %s && not grep -q never_called %t
// RUN: %{check}
// REDEFINE: %{linker} = gold
// RUN: %if gold %{ %{check} %}
// REDEFINE: %{linker} = lld
// RUN: %if lld %{ %{check} %}

#include <cstdio>

#include "Inputs/shared_inline.h"

int main() {
  int sum = 0;
  for (int i = 0; i < 3; ++i) sum += in_both_files(i) + in_other_file(i);
  std::printf("sum %d\n", sum);
}

// CHECK: sum 18
// CHECK: calls in_both_files{{.*}} 6 {{.*}}shared_inline.h:2
// CHECK: calls in_other_file{{.*}} 3 {{.*}}other_file.cc:3
// CHECK: edge in_other_file{{.*}} -> in_both_files{{.*}} 3
// CHECK: edge main -> in_both_files{{.*}} 3
