// The runtime on a 64-bit, big-endian processor that traps misaligned access. A Linux program stands for the
// firmware, and has its hooks and records written out.
// REQUIRES: firmware, once
//
// RUN: sparc64-linux-gnu-gcc-12 -O2 -static -w -isystem %parts/include %s -o %t \
// RUN:   %parts/baremetal/defaults.c %parts/baremetal/notes.c %parts/baremetal/recorder.c %parts/baremetal/send.c
// RUN: qemu-sparc64 %t > %t.log 2> %t.ram
// RUN: %calltape snapshot %t.log --elf %t -o %t.tape && %calltape replay %t.tape | FileCheck %s
// RUN: %calltape snapshot %t.ram --elf %t -o %t.tape && %calltape replay %t.tape | FileCheck %s
//
// CHECK: thread 2 "worker"
// CHECK: 10.0 s work x3
// CHECK: exited with status 7
#define CALLTAPE_TRACING
#include <calltape/firmware.h>
#include <stdio.h>

CALLTAPE_RINGS(1, 1001, 3);

void __calltape_event(uintptr_t site, uintptr_t frame);

// An enter site at 4 and an exit site at 8.
__asm__(
    ".pushsection calltape_sites,\"\"\n"
    ".irp kind,1,2\n"
    ".long 48\n.byte \\kind,0\n.short 1\n.quad 99\n.long 1,4,4*\\kind,0\n.asciz \"work\",\"firmware.c\"\n"
    ".endr\n.popsection");

static uint32_t ticks;

unsigned calltape_port_start_clock(void) { return 32; }
uint32_t calltape_port_clock(void) { return ticks; }
uint32_t calltape_port_clock_hz(void) { return 900000000; }
uint32_t calltape_port_mask(void) { return 0; }
void calltape_port_unmask(uint32_t before) { (void)before; }

static void print(const char* line) { fputs(line, stdout); }

int main(void) {
  calltape_task_created(5, "worker");
  calltape_task_switch(5, 0);
  for (int call = 0; call < 3; ++call) {
    __calltape_event(4, 0x10000);
    ticks += 3000000000;
    __calltape_event(8, 0x10000);
  }
  calltape_exit(7);
  fwrite(calltape_memory, sizeof calltape_memory, 1, stderr);
  return calltape_print(print);
}
