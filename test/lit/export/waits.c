// Waits for the recorder pass for the time of some function, so every profile must state them.
//
// REQUIRES: once
// RUN: %cc %s -o %t && %calltape record --backlog 128K -o %t.tape -- %t
// RUN: for format in pprof folded callgrind dot gmon; do \
// RUN:   %calltape export --format $format -o %t.$format %t.tape 2>&1 | FileCheck %s; done
// RUN: pprof -comments %t.pprof | FileCheck %s
// RUN: FileCheck %s < %t.callgrind
// CHECK: Threads waited {{.*}}s of {{.*}}s for the recorder, {{.*}} `record --backlog` helps.
//
// They are not in the calls that a filter leaves.
// RUN: %calltape export --format folded --function hold_recorder -o /dev/null %t.tape 2>&1 | not grep waited

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void step(void) {}

static void hold_recorder(void) {
  const pid_t recorder = getppid();
  char command[100];
  snprintf(command, sizeof command, "kill -STOP %d; (sleep 0.3; kill -CONT %d) &", recorder, recorder);
  if (system(command) != 0) abort();
}

int main(void) {
  hold_recorder();
  for (int i = 0; i < 100000; ++i) step();
}
