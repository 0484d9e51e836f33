// Two tasks and two nested interrupts, under a preemptive scheduler. The argument chooses how the trace
// leaves:
//   file     by semihosting, at the end
//   stream   through the serial port, while it runs
//   crash    as base64 among the console's output, after a fault
//   wait     not at all: it waits for a debugger
#include <calltape/firmware.h>

#include "board.h"
#include "scheduler.h"

enum { kSamples = 100, kRounds = 300 };

static volatile uint32_t samples;
static volatile uint32_t alarms;
static volatile uint32_t results[3];

// ---- Interrupts

static void count_alarm(void) { ++alarms; }

// Stands for a vendor's library, which is not traced.
CALLTAPE_SKIP __attribute__((noinline)) static void vendor_clear_alarm(void) {
  for (volatile int turns = 0; turns < 4; ++turns) continue;
}

void on_alarm(void) {
  count_alarm();
  vendor_clear_alarm();
}

static void take_sample(void) {
  if (++samples % 10 == 0) raise_alarm();
  if (samples == kSamples) stop_timer();
}

void on_timer(void) {
  take_sample();
  acknowledge_timer();
}

void on_fault(void) {
  calltape_fatal("a hard fault");
  print("fault! the trace follows\n");
  calltape_print(print);
  print("halted\n");
  power_off();
}

// ---- Tasks

static uint32_t smooth(uint32_t value) { return value - value / 8; }
static uint32_t amplify(uint32_t value) { return value * 3 + 1; }
static uint32_t (*const kStages[])(uint32_t) = {smooth, smooth, amplify};

static void filter_task(void) {
  for (int round = 0; round < kRounds; ++round) results[0] = kStages[round % 3](results[0]);
  calltape_counter("filtered", kRounds);
}

static uint32_t fibonacci(uint32_t number) {
  return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2);
}

static void solver_task(void) {
  results[1] = fibonacci(14);
  calltape_mark("solved");
}

CALLTAPE_VALUES static int store(const char* key, int value) {
  results[2] = key[0] + value;
  return value + 1;
}

static void rest(void) { sleep_for(50); }

static void check_results(void) { __asm__ volatile("udf 0"); }

int main(void) {
  const char mode = chosen_mode();
  start_scheduler();
  start_task("filter", filter_task);
  start_task("solver", solver_task);
  start_timer(3000);
  while (running_tasks() != 0 || samples < kSamples) {
    if (mode == 's') calltape_send(write_serial, NULL);
    sleep_for(1);
  }
  static char key[] = "in RAM";
  store(key, store("in flash", 7));
  rest();

  if (mode == 'c') check_results();
  if (mode == 'w') {
    while (1) filter_task();
  }
  calltape_exit(0);
  return mode == 's' ? calltape_send(write_serial, NULL) : calltape_snapshot("firmware.dump");
}
