// What the files of the firmware runtime share. They need no library, not even the compiler's.
#pragma once

// Hooks run before the floating-point unit is on, and in handlers that do not save its registers.
#if defined __ARM_FP && !defined __clang__ && !defined TAKES_A_DOUBLE
#pragma GCC target("general-regs-only")
#endif

// They may be compiled with the plugin, or without any flag of calltape's.
#ifndef CALLTAPE_TRACING
#define CALLTAPE_TRACING
#pragma GCC diagnostic ignored "-Wattributes"
#endif

#include <calltape/firmware.h>
#include <stdbool.h>

#include "format.h"

#define INLINE CALLTAPE_SKIP __attribute__((always_inline)) static inline
#define APART CALLTAPE_SKIP __attribute__((noinline)) static
#define PRIVATE CALLTAPE_SKIP static
// With LTO, the calls of hooks appear after the linker has looked for what is needed.
#define HOOK CALLTAPE_SKIP __attribute__((used, noinline))
#define DEFAULT CALLTAPE_SKIP __attribute__((weak))

// The launcher fills this in after the link, from the rest of the ELF file. Otherwise it is 0.
extern const uint32_t calltape_build;  // NOLINT(readability-identifier-naming)

typedef uint32_t __attribute__((may_alias)) Word;

// Who is in an output function.
struct Sender {
  const struct Ring* ring;  // Null if nobody is.
  uint32_t task;
  uint32_t interrupt;
};
extern struct Sender calltape_sender;

#ifdef CALLTAPE_CORTEX_M
INLINE uint32_t calltape_port_mask(void) {
  uint32_t before;
  __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(before) : : "memory");
  return before;
}
INLINE void calltape_port_unmask(uint32_t before) {
  __asm__ volatile("msr primask, %0" : : "r"(before) : "memory");
}
INLINE uint32_t current_interrupt(const struct Ring* ring) {
  uint32_t number;
  __asm__("mrs %0, ipsr" : "=r"(number));
  (void)ring;
  return number;
}
#else
INLINE uint32_t current_interrupt(const struct Ring* ring) {
  const uint32_t number = calltape_port_interrupt();
  if (number != 0 || ring->nesting == 0) return number;
  return ring->handlers[(ring->nesting < kDeepestNesting ? ring->nesting : kDeepestNesting) - 1];
}
#endif

// Keeps the order of accesses for a debugger and for a handler that cannot be masked.
INLINE void keep_order(void) { __asm__ volatile("" : : : "memory"); }

// The same for other processors.
INLINE void fence(void) {
#if defined __ARM_ARCH && __ARM_ARCH < 6
  keep_order();
#else
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

// For a word that another processor may write.
INLINE uint32_t peek(const uint32_t* word) { return *(const volatile uint32_t*)word; }

INLINE struct Header* header(void) { return calltape_setup.memory; }
INLINE struct Record* records_of(struct Ring* ring) { return (struct Record*)(ring + 1); }
CALLTAPE_SKIP struct Ring* calltape_ring(uint32_t cpu);
CALLTAPE_SKIP struct Ring* calltape_own_ring(void);
INLINE struct TaskName* task_names(void) { return (struct TaskName*)calltape_ring(calltape_setup.cpus); }
INLINE uint64_t now(const struct Ring* ring) { return ring->context.ticks + ring->waiting; }

// How many records a ring holds that are still to be sent.
CALLTAPE_SKIP uint32_t calltape_unsent(const struct Ring* ring);

// Masks interrupts and takes this processor's ring. If that is taken already, returns null and masks nothing.
CALLTAPE_SKIP struct Ring* calltape_lock(void);
CALLTAPE_SKIP void calltape_unlock(struct Ring* ring);

// These need the lock.
// Makes any processor's ring stand still, until its `hold` changes.
CALLTAPE_SKIP void calltape_freeze(struct Ring* ring);
CALLTAPE_SKIP void calltape_read_clock(struct Ring* ring);
// Brings the records up to date. Returns whether `count` more are to be written.
enum Purpose { kForNote, kForValue, kForEvent };
CALLTAPE_SKIP bool calltape_prepare(struct Ring* ring, enum Purpose purpose, uint32_t count);
CALLTAPE_SKIP void calltape_put(struct Ring* ring, enum Kind kind, uint32_t argument, uint32_t data);
CALLTAPE_SKIP void calltape_switch(bool on);

CALLTAPE_SKIP void calltape_put_counter(const char* name, uint64_t bits);
CALLTAPE_SKIP void __calltape_event(uintptr_t site, uintptr_t frame);
