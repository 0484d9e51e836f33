#include "scheduler.h"

#include <calltape/firmware.h>

#include "board.h"

enum { kMostTasks = 4, kStackWords = 512 };

struct Task {
  uint32_t* stack_pointer;
  void (*body)(void);
  volatile uint32_t wakes_at;
};

// The first is main(), and the second runs when no other can.
static struct Task tasks[kMostTasks + 1];
static uint32_t stacks[kMostTasks][kStackWords] __attribute__((aligned(8)));
static int task_count = 1;
static int current;
static volatile uint32_t ticks;

static void request_switch(void) {
  REGISTER(0xe000ed04) = 1U << 28;
  __asm__ volatile("dsb\n\tisb" : : : "memory");
}

static void run_task(void) {
  tasks[current].body();
  tasks[current].wakes_at = UINT32_MAX;
  while (1) request_switch();
}

void start_task(const char* name, void (*body)(void)) {
  // What on_switch() and the return from it take off the stack.
  uint32_t* frame = stacks[task_count - 1] + kStackWords - 18;
  frame[9] = 0xfffffff9;
  frame[16] = (uint32_t)(uintptr_t)run_task & ~1U;
  frame[17] = 1U << 24;
  tasks[task_count].stack_pointer = frame;
  tasks[task_count].body = body;
  calltape_task_created(task_count++, name);
}

static void idle(void) {
  while (1) __asm__ volatile("wfi");
}

void start_scheduler(void) {
  start_task("idle", idle);
  start_ticks(1000);
}

void sleep_for(uint32_t milliseconds) {
  tasks[current].wakes_at = ticks + milliseconds;
  request_switch();
}

int running_tasks(void) {
  int count = 0;
  for (int task = 2; task < task_count; ++task) count += tasks[task].wakes_at != UINT32_MAX;
  return count;
}

void on_tick(void) {
  calltape_tick(0);
  ++ticks;
  request_switch();
}

__attribute__((used)) uint32_t* choose_task(uint32_t* stack_pointer) {
  int next = 1;
  for (int step = task_count; step > 0; --step) {
    const int task = (current + step) % task_count;
    if (task != 1 && tasks[task].wakes_at <= ticks) next = task;
  }
  calltape_task_switch(next, tasks[current].wakes_at <= ticks);
  tasks[current].stack_pointer = stack_pointer;
  current = next;
  return tasks[next].stack_pointer;
}

__attribute__((naked)) void on_switch(void) {
  __asm__("push {r3-r11, lr}\n\tmov r0, sp\n\tbl choose_task\n\tmov sp, r0\n\tpop {r3-r11, pc}");
}
