// The recorder waits for a daemon that outlives its parents, leaves its folder and closes every descriptor.
//
// REQUIRES: once
// RUN: %cc %s -o %t
// RUN: %record %t; test $? = 3
// RUN: %edges %t.tape | %exactly %s
//
// CHECK: (none) -> main 1
// CHECK: main -> serve 20000

#define _GNU_SOURCE
#include <stdlib.h>
#include <unistd.h>

static void serve(void) {}

int main(void) {
  int parents[2];
  if (pipe(parents) != 0) return 1;
  if (fork() != 0) return 3;
  setsid();
  if (fork() != 0) _exit(0);
  // The pipe ends when both parents have.
  close(parents[1]);
  char byte = 0;
  if (read(parents[0], &byte, 1) != 0 || chdir("/") != 0) abort();
  closefrom(0);
  for (int i = 0; i < 20000; ++i) serve();
}
