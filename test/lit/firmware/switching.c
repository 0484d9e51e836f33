// A trigger, stop and start, and a long sleep on a 16-bit clock, which is checked against all 32 of its bits.
// REQUIRES: firmware, once
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %firmware_cc %board %example/trace_port.c %s -lgcc -o fw.elf
// RUN: %emulator -kernel fw.elf -serial null
// RUN: %calltape snapshot calltape.dump --elf fw.elf
// RUN: %edges calltape.tape | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: %calltape replay | FileCheck %s --check-prefix=TIME
//
// RUN: %calltape cc --rules %S/Inputs/trigger.ini %firmware_compiler -O2 %board %example/trace_port.c %s -lgcc -o fw.elf
// RUN: %emulator -kernel fw.elf -serial null
// RUN: %calltape snapshot calltape.dump --elf fw.elf
// RUN: %edges calltape.tape | FileCheck %s --check-prefixes=CHECK,TRIGGER
//
// TRIGGER: -> arm 1
// TRIGGER: -> step 100
// ALL: main -> step 101
// CHECK: problem Recording was off
//
// TIME: [[#MS:]] ms nap
// TIME: counter "ms" = [[#MS]]{{$}}
#include <calltape/firmware.h>

#include "board.h"

static volatile int steps;
static volatile int ticks;

void step(void) { ++steps; }

void arm(void) { steps = 0; }

static void nap(void) {
  while (ticks < 200) __asm__ volatile("wfi");
}

int main(void) {
  step();
  arm();
  calltape_stop();
  for (int turn = 0; turn < 10; ++turn) step();
  calltape_start();
  for (int turn = 0; turn < 100; ++turn) step();

  start_ticks(1000);
  const uint32_t before = REGISTER(0x40001004);
  nap();
  const uint32_t milliseconds = (before - REGISTER(0x40001004) + kProcessorHz / 2000) / (kProcessorHz / 1000);
  calltape_counter("ms", milliseconds);
  calltape_exit(0);
  return calltape_snapshot(NULL);
}

CALLTAPE_SKIP void on_tick(void) {
  calltape_tick(0);
  ++ticks;
}

void on_fault(void) {}
void on_switch(void) {}
void on_timer(void) {}
void on_alarm(void) {}
