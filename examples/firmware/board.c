#include "board.h"

#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define INTERRUPT_ENABLE REGISTER(0xe000e100)
#define INTERRUPT_PEND REGISTER(0xe000e200)
#define INTERRUPT_PRIORITY(number) (((volatile uint8_t*)0xe000e400)[number])
#define SYSTEM_PRIORITIES REGISTER(0xe000ed20)
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_RELOAD REGISTER(0x40000008)
#define TIMER_INTERRUPT REGISTER(0x4000000c)
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVISOR REGISTER(0x40004010)

extern uint32_t data_in_flash[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

void reset(void) {
  const uint32_t* from = data_in_flash;
  for (volatile uint32_t* word = data_start; word < data_end; ++word) *word = *from++;
  for (volatile uint32_t* word = bss_start; word < bss_end; ++word) *word = 0;
  UART_DIVISOR = 16;
  UART_CONTROL = 1;
  main();
  power_off();
}

__attribute__((section(".vectors"), used)) static void (*const kVectors[])(void) = {
    (void (*)(void))stack_top,
    reset,
    [3] = on_fault,
    [14] = on_switch,
    [15] = on_tick,
    [16 + kTimerInterrupt] = on_timer,
    [16 + kAlarmInterrupt] = on_alarm};

void start_ticks(uint32_t hz) {
  SYSTEM_PRIORITIES = 0x00ff0000;  // SysTick outranks all other handlers, and PendSV none.
  SYSTICK_RELOAD = kProcessorHz / hz - 1;
  SYSTICK_CONTROL = 7;
}

void start_timer(uint32_t hz) {
  INTERRUPT_PRIORITY(kTimerInterrupt) = 0x80;
  INTERRUPT_PRIORITY(kAlarmInterrupt) = 0x40;
  INTERRUPT_ENABLE = 1U << kTimerInterrupt | 1U << kAlarmInterrupt;
  TIMER_RELOAD = kProcessorHz / hz - 1;
  TIMER_CONTROL = 9;
}

void stop_timer(void) { TIMER_CONTROL = 0; }

void acknowledge_timer(void) { TIMER_INTERRUPT = 1; }

void raise_alarm(void) {
  INTERRUPT_PEND = 1U << kAlarmInterrupt;
  __asm__ volatile("dsb\n\tisb" : : : "memory");
}

static void write_byte(uint8_t byte) {
  while ((UART_STATE & 1) != 0) continue;
  UART_DATA = byte;
}

void print(const char* text) {
  for (; *text != 0; ++text) {
    if (*text == '\n') write_byte('\r');
    write_byte(*text);
  }
}

int write_serial(void* unused, const void* bytes, size_t size) {
  (void)unused;
  for (size_t at = 0; at < size; ++at) write_byte(((const uint8_t*)bytes)[at]);
  return 0;
}

static void semihost(uint32_t operation, uintptr_t argument) {
  __asm__ volatile("mov r0, %0\n\tmov r1, %1\n\tbkpt 0xab"
                   :
                   : "r"(operation), "r"(argument)
                   : "r0", "r1", "memory");
}

char chosen_mode(void) {
  static char line[256];
  const uintptr_t buffer[] = {(uintptr_t)line, sizeof line};
  semihost(0x15, (uintptr_t)buffer);
  return line[0];
}

void power_off(void) {
  while (1) semihost(0x18, 0x20026);
}
