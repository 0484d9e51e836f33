// A traced scheduler that names the next task before it changes stacks, and a task that deletes itself.
// REQUIRES: firmware, once
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %firmware_cc %board %example/trace_port.c %s -o fw.elf
// RUN: %emulator -kernel fw.elf -serial null
// RUN: %calltape snapshot calltape.dump --elf fw.elf
// RUN: %edges calltape.tape | %exactly %s
// CHECK: (none) -> body 1
// CHECK: (none) -> main 1
// CHECK: main -> prepare 1
// CHECK: main -> run_on 1
//
// RUN: %calltape stack | FileCheck %s --check-prefix=STACK --implicit-check-not=worker
// STACK: thread 1 "main"
#include <calltape/firmware.h>

#include "board.h"

enum { kWorker = 7, kWords = 256 };
static uint64_t stack[kWords];
static volatile int steps;

static void prepare(void) { ++steps; }

CALLTAPE_SKIP __attribute__((noinline)) static void finish(void) {
  calltape_task_deleted(kWorker);
  calltape_task_switch(0, 0);
  calltape_snapshot(NULL);
  power_off();
}

static void body(void) {
  finish();
  ++steps;
}

static void run_on(uint64_t* top, void (*function)(void)) {
  __asm__ volatile("mov sp, %0\n\tbx %1" : : "r"(top), "r"(function) : "memory");
}

int main(void) {
  calltape_task_created(kWorker, "worker");
  calltape_next_stack(stack, stack + kWords);
  calltape_task_switch(kWorker, 0);
  prepare();
  run_on(stack + kWords, body);
  return 0;
}

void on_fault(void) {}
void on_switch(void) {}
void on_tick(void) {}
void on_timer(void) {}
void on_alarm(void) {}
