// The children of vfork and of clone with CLONE_VM share the parent's memory, thread-local variables
// included. The second kind runs at the same time as its parent.
//
// RUN: %cc %s -o %t
// RUN: %record %t && %edges --any-caller cloned %t.tape | %exactly %s
// RUN: %alone %t && %edges --any-caller cloned %t.tape | %exactly %s
//
// CHECK: with_vfork -> after_vfork 1
// CHECK: with_clone -> beside_clone 6000
// CHECK: * -> cloned 1
// CHECK: cloned -> in_clone 6000
// CHECK: leave -> in_vfork 5000
// CHECK: with_vfork -> leave 1
// CHECK: (none) -> main 1
// CHECK: main -> with_clone 1
// CHECK: main -> with_vfork 1

#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void after_vfork(void) {}
static void beside_clone(void) {}
static void in_clone(void) {}
static void in_vfork(void) {}

static void leave(void) {
  for (int i = 0; i < 5000; ++i) in_vfork();
  _exit(0);
}

static int with_vfork(void) {
  if (vfork() == 0) leave();  // NOLINT(bugprone-unsafe-functions)
  after_vfork();
  int status = 1;
  wait(&status);
  return status;
}

static int cloned(void* unused) {
  for (int i = 0; i < 6000; ++i) in_clone();
  return 0;
}

static int with_clone(void) {
  static _Alignas(16) char stack[1 << 16];
  clone(cloned, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
  for (int i = 0; i < 6000; ++i) beside_clone();
  int status = 1;
  wait(&status);
  return status;
}

int main(void) { return with_vfork() || with_clone(); }
