// Firmware that knows nothing of calltape, with a debugger as the way out. It starts on RAM that is not zero.
// REQUIRES: firmware, optimized
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %firmware_cc %board %s -Wl,--gc-sections -o fw.elf
// RUN: head -c 8192 /dev/zero | tr '\0' '\245' > garbage
// DEFINE: %{image} = gdb-multiarch -q -batch -nx fw.elf \
// DEFINE:   -ex 'target remote | %emulator -kernel fw.elf -serial null -S -gdb stdio' \
// DEFINE:   -ex 'restore garbage binary 0x20000000' -ex 'break power_off' -ex continue \
// DEFINE:   -ex 'dump binary memory ram.bin 0x20000000 0x20002000' -ex kill -ex 'echo done' > gdb.out
// RUN: %{image}
// RUN: %calltape snapshot ram.bin --elf fw.elf 2>&1 | grep "clock stood still"
// RUN: %edges calltape.tape | FileCheck %s
//
// A build that compiles the runtime as its own source, plugin and all, and links by itself.
// RUN: %firmware_compiler %opt $(%calltape flags %firmware_compiler) %board %s \
// RUN:   $(ls %parts/baremetal/*.c | grep -v trigger) -o fw.elf
// RUN: not %calltape snapshot ram.bin --elf fw.elf 2>&1 | grep 'another build'
// RUN: %{image}
// RUN: %calltape snapshot ram.bin --elf fw.elf 2> /dev/null
// RUN: %edges calltape.tape | FileCheck %s --implicit-check-not=calltape_
//
// CHECK: main -> step 20
#include "board.h"

static volatile int steps;

static void step(void) { ++steps; }

int main(void) {
  for (int turn = 0; turn < 20; ++turn) step();
  return 0;
}

void on_fault(void) {}
void on_switch(void) {}
void on_tick(void) {}
void on_timer(void) {}
void on_alarm(void) {}
