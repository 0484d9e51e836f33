// A program closes all descriptors, reuses their numbers and leaves its folder. The tape goes where it was
// meant to.
//
// REQUIRES: once
// RUN: rm -rf %t && mkdir -p %t/elsewhere && cd %t
// RUN: %cc %s -o program
// RUN: %calltape record -o recorded.tape -- ./program && %edges recorded.tape | %exactly %s
// RUN: env CALLTAPE_OUTPUT=alone.tape ./program && %edges alone.tape | %exactly %s
// RUN: ./program && %edges program.*.tape | %exactly %s
// RUN: test "$(ls elsewhere)" = own && test ! -s elsewhere/own
//
// CHECK: (none) -> main 1
// CHECK: main -> work 20000

#define _GNU_SOURCE
#include <fcntl.h>
#include <unistd.h>

static void work(void) {}

int main(void) {
  closefrom(0);
  if (chdir("elsewhere") != 0) return 1;
  for (int i = 0; i < 20; ++i) {
    if (open("own", O_WRONLY | O_CREAT, 0600) != i) return 2;
  }
  for (int i = 0; i < 20000; ++i) work();
}
