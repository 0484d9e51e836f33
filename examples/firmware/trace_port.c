// All that calltape needs from this board. qemu has no cycle counter, so the clock is a timer: only 16 bits
// of it, as many small parts have. They go round in 2.6 ms, and on_tick() has them read more often than that.
#include <calltape/firmware.h>

#include "board.h"

#ifndef RING_BYTES
#define RING_BYTES (512 * 1024)
#endif
CALLTAPE_RINGS(1, RING_BYTES, 4);

#define CLOCK_CONTROL REGISTER(0x40001000)
#define CLOCK_VALUE REGISTER(0x40001004)
#define CLOCK_RELOAD REGISTER(0x40001008)

unsigned calltape_port_start_clock(void) {
  if (CLOCK_CONTROL == 0) CLOCK_RELOAD = UINT32_MAX;
  CLOCK_CONTROL = 1;
  return 16;
}

uint32_t calltape_port_clock(void) { return (uint16_t)~CLOCK_VALUE; }

uint32_t calltape_port_clock_hz(void) { return kProcessorHz; }

int calltape_port_readable(uintptr_t address, size_t size) {
  return address >= 0x20000000 && address < 0x20100000 && size <= 0x20100000 - address;
}
