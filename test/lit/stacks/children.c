// Under `record` a child that crashes comes first, with its stack, and processes that exited are left
// out. Recursion is folded.
//
// REQUIRES: once
// RUN: %cc -g %s -o %t && %calltape record --crash-stacks -o %t.tape -- %t
// RUN: %calltape stack %t.tape --last 3 | FileCheck %s --implicit-check-not=exited
// RUN: %calltape stack %t.tape --thread nobody | FileCheck %s --check-prefix=NOBODY
//
// CHECK:      died of SIGFPE
// CHECK:      which got the signal
// CHECK:      libc.so.6
// CHECK:      #[[#FIRST:]] ping children.c:
// CHECK-NEXT: #[[#FIRST+1]] pong
// CHECK-NEXT: #[[#FIRST+2]] ping
// CHECK-NEXT: #[[#FIRST+3]] pong
// CHECK:      ... 97 more times these 2 frames
// CHECK:      #[[#FIRST+201]] main
// CHECK:      last calls:
// CHECK-NEXT: open pong
// CHECK-NEXT: open ping
// CHECK-NEXT: open raise (untraced)
// CHECK-NOT:  {{.}}
//
// NOBODY: No thread that has a stack matches --thread.

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

static void pong(int left);

static void ping(int left) {
  if (left == 0) {
    sink = raise(SIGFPE);
  } else {
    pong(left);
  }
  ++sink;
}

static void pong(int left) {
  ping(left - 1);
  ++sink;
}

int main(void) {
  if (fork() == 0) ping(100);
  wait(NULL);
  return 0;
}
