// However a process is copied, the child goes on in the calls that it inherits, and no call is counted twice.
//
// RUN: %cc %s -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
// RUN: %alone %t && %edges %t.tape | %exactly %s
//
// CHECK: main -> before 1
// CHECK: split -> in_child 15000
// CHECK: split -> in_parent 15000
// CHECK: (none) -> main 1
// CHECK: main -> split 3

#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void before(void) {}
static void in_child(void) {}
static void in_parent(void) {}

// Only the first way runs the handlers of pthread_atfork.
static int split(int way) {
  const long child = way == 0 ? fork() : way == 1 ? _Fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  for (int i = 0; i < 5000; ++i) child == 0 ? in_child() : in_parent();
  if (child == 0) exit(0);
  int status = 1;
  wait(&status);
  return status;
}

int main(void) {
  before();
  return split(0) || split(1) || split(2);
}
