// The parts of a port that firmware need not define.
#include "recorder.h"

__attribute__((weak, used)) const uint32_t calltape_build = 0;

DEFAULT unsigned calltape_port_cpu(void) { return 0; }

DEFAULT int calltape_port_readable(uintptr_t address, size_t size) {
  (void)address, (void)size;
  return 0;
}

#ifndef CALLTAPE_CORTEX_M
DEFAULT uint32_t calltape_port_interrupt(void) { return 0; }

// Cortex-M0, M0+ and M23 have no cycle counter. The converter says so when it finds that time stands still.
#elif __ARM_ARCH_ISA_THUMB < 2
DEFAULT unsigned calltape_port_start_clock(void) { return 32; }
DEFAULT uint32_t calltape_port_clock(void) { return 0; }
DEFAULT uint32_t calltape_port_clock_hz(void) { return 0; }

#else
#define DEMCR (*(volatile uint32_t*)0xe000edfc)
#define DWT_CTRL (*(volatile uint32_t*)0xe0001000)
#define DWT_CYCCNT (*(volatile uint32_t*)0xe0001004)
#define DWT_LAR (*(volatile uint32_t*)0xe0001fb0)

// CMSIS keeps the processor's frequency here.
extern uint32_t SystemCoreClock __attribute__((weak));

DEFAULT unsigned calltape_port_start_clock(void) {
  DEMCR |= 1U << 24;     // TRCENA
  DWT_LAR = 0xc5acce55;  // Cortex-M7 starts with the unit locked.
  DWT_CTRL |= 1;         // CYCCNTENA
  return 32;
}
DEFAULT uint32_t calltape_port_clock(void) { return DWT_CYCCNT; }
DEFAULT uint32_t calltape_port_clock_hz(void) { return &SystemCoreClock != NULL ? SystemCoreClock : 0; }
#endif
