// The default rate drops while context switches are frequent, and CPU times stay right. A given rate stays.
//
// REQUIRES: once
// RUN: %cc -I%S/Inputs %s -o %t
// RUN: env CALLTAPE_SAMPLE_RATE= %record sh -c '%t &' && %calltape report %t.tape | FileCheck %s
// RUN: %calltape report --json %t.tape | %python -c 'import json, sys; \
// RUN:   times = {row["name"]: row["cpu_ns"] for row in json.load(sys.stdin)["functions"]}; \
// RUN:   assert 150e6 < times["later"] < 250e6, times'
// RUN: %calltape record --sample-rate 997 -o %t.tape -- %t && %calltape report %t.tape | not grep rarer
// CHECK: Samples were rarer while context switches were frequent.

#define _GNU_SOURCE
#include <sched.h>
#include <unistd.h>

#include "burn.h"

static void later(void) { BURN(200); }

int main(void) {
  BURN(60);  // A report needs some samples to show CPU times, and on a busy machine the rest gives few.
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  int there[2];
  int back[2];
  if (pipe(there) != 0 || pipe(back) != 0) return 1;
  char byte = 0;
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) continue;
    return 0;
  }
  BURN_WITH(100, if (write(there[1], &byte, 1) + read(back[0], &byte, 1) != 2) return 1);
  later();
  return 0;
}
