/* calltape's C API for firmware, beside that of calltape.h. docs/porting.md is the guide.
 *
 * Without CALLTAPE_TRACING the functions are empty and need no library. */
#ifndef CALLTAPE_FIRMWARE_H
#define CALLTAPE_FIRMWARE_H

#include <stddef.h>
#include <stdint.h>

#include "calltape.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses, modernize-redundant-void-arg, modernize-use-using) */

/* ---- The port. Its functions run inside hooks, with interrupts masked, and are never traced. */

/* Cortex-M has a default for these three, which is the cycle counter. Define all of them or none. */
/* Starts the clock unless it runs, and returns how many bits wide it is: 1 to 32. May be called again. */
CALLTAPE_SKIP unsigned calltape_port_start_clock(void);
/* Counts up, alike on all processors. It must be read before it has gone round: see calltape_tick(). */
CALLTAPE_SKIP uint32_t calltape_port_clock(void);
/* Ticks in a second, or 0 if that is not known. */
CALLTAPE_SKIP uint32_t calltape_port_clock_hz(void);

#if defined __ARM_ARCH_PROFILE && __ARM_ARCH_PROFILE == 'M'
#define CALLTAPE_CORTEX_M 1 /* It needs none of the next three. */
#else
/* Masks this processor's interrupts, and returns what calltape_port_unmask() needs to undo that. */
CALLTAPE_SKIP uint32_t calltape_port_mask(void);
CALLTAPE_SKIP void calltape_port_unmask(uint32_t before);
/* Optional. 0 in a task; otherwise one more than the number of the interrupt that is being handled. */
CALLTAPE_SKIP uint32_t calltape_port_interrupt(void);
#endif

/* Only for several processors: this one's number, from 0. */
CALLTAPE_SKIP unsigned calltape_port_cpu(void);

/* Optional. Whether reading these bytes is harmless. The default says no. */
CALLTAPE_SKIP int calltape_port_readable(uintptr_t address, size_t size);

/* Takes all the bytes and returns 0, or returns an error number. The calls that it makes are not recorded. */
typedef int CalltapeOutput(void* context, const void* bytes, size_t size);

/* ---- Memory */

struct CalltapeSetup {
  void* memory;
  uint32_t cpus;
  uint32_t capacity; /* Of each ring, in records. */
  uint32_t names;
};
#define CALLTAPE_MEMORY_WORDS(cpus, bytes, tasks) (5 + (cpus) * (17 + (bytes) / 8) + 3 * (tasks))

#ifdef CALLTAPE_TRACING
/* Write this once, outside any function: a ring of `bytes` for each processor, and room for the names of
 * `tasks` tasks. The default is CALLTAPE_RINGS(1, 4096, 8). */
#define CALLTAPE_RINGS(cpus, bytes, tasks)                                                       \
  static uint64_t calltape_memory[(bytes) >= 8 ? CALLTAPE_MEMORY_WORDS(cpus, bytes, tasks) : -1] \
      __attribute__((__aligned__(8)));                                                           \
  const struct CalltapeSetup calltape_setup = {calltape_memory, cpus, (bytes) / 8, tasks}
#define CALLTAPE_FUNCTION(declaration, untraced) declaration;
#else
#define CALLTAPE_RINGS(cpus, bytes, tasks) struct CalltapeSetup
#define CALLTAPE_FUNCTION(declaration, untraced) \
  static __inline__ declaration { untraced; }
#endif
extern const struct CalltapeSetup calltape_setup; /* NOLINT(readability-identifier-naming) */

/* ---- Time, tasks and interrupts. Any task or handler may call these. */

/* Reads the clock, so that it cannot go round unseen. At least `ticks` have passed since the last call on
 * this processor: give 0, unless the clock may have stopped or gone round in a sleep. */
CALLTAPE_FUNCTION(void calltape_tick(uint64_t ticks), (void)ticks)

/* A task is any number but 0, such as the address of its control block. It may be used again once the task is
 * deleted. 20 bytes of the name are kept. */
CALLTAPE_FUNCTION(void calltape_task_created(uintptr_t task, const char* name), (void)task; (void)name)
CALLTAPE_FUNCTION(void calltape_task_deleted(uintptr_t task), (void)task)

/* This processor goes on with `task`, at once or when it leaves the interrupt. `preempted` says that the task
 * before could have gone on. */
CALLTAPE_FUNCTION(void calltape_task_switch(uintptr_t task, int preempted), (void)task; (void)preempted)

/* Comes before a calltape_task_switch() outside an interrupt, if traced code may run before the stacks
 * change. Calls then stay the old task's until one is made between these addresses. */
CALLTAPE_FUNCTION(void calltape_next_stack(const void* low, const void* high), (void)low; (void)high)

/* Around an interrupt's handler, in code that is not traced. Where the port knows the interrupt, as on
 * Cortex-M, they are needed only to see the time of handlers that are not traced, and `number` is ignored. */
CALLTAPE_FUNCTION(void calltape_interrupt_enter(unsigned number), (void)number)
CALLTAPE_FUNCTION(void calltape_interrupt_exit(void), (void)0)

/* ---- Ways out. `calltape snapshot --elf` makes a tape of what these write. */

/* Writes what has not been sent yet, while recording goes on. One caller at a time. Returns 0, the output's
 * error, or -1 if it has interrupted another call. */
CALLTAPE_FUNCTION(int calltape_send(CalltapeOutput* output, void* context), (void)output; (void)context;
                  return 0)

/* The same as lines of base64, which may be mixed with other output. `print` gets one line at a time, with
 * its newline and a NUL. */
CALLTAPE_FUNCTION(int calltape_print(void (*print)(const char* line)), (void)print; return 0)

/* Note how the firmware ends, and stop recording. They work in any state, even in a fault inside a hook or an
 * output. Send or print afterwards. */
CALLTAPE_FUNCTION(void calltape_fatal(const char* reason), (void)reason)
CALLTAPE_FUNCTION(void calltape_exit(int status), (void)status)

/* NOLINTEND(bugprone-macro-parentheses, modernize-redundant-void-arg, modernize-use-using) */
#undef CALLTAPE_FUNCTION

#ifdef __cplusplus
}
#endif
#endif
