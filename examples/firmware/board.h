// Arm's MPS2 board with a Cortex-M3, as qemu has it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t*)(address))

enum { kProcessorHz = 25000000, kTimerInterrupt = 8, kAlarmInterrupt = 20 };

void start_ticks(uint32_t hz);
void start_timer(uint32_t hz);
void stop_timer(void);
void acknowledge_timer(void);
// Has its handler run at once. It outranks the timer's.
void raise_alarm(void);

void print(const char* text);
int write_serial(void* unused, const void* bytes, size_t size);

// The first letter of the argument that qemu was given for the firmware.
char chosen_mode(void);
__attribute__((noreturn)) void power_off(void);

int main(void);
void on_fault(void);
void on_switch(void);
void on_tick(void);
void on_timer(void);
void on_alarm(void);
