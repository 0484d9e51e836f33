/* Tells calltape about FreeRTOS's tasks. Include it at the end of FreeRTOSConfig.h.
 *
 * The macros are expanded in the kernel's tasks.c, and use its variables. */
#ifndef CALLTAPE_FREERTOS_H
#define CALLTAPE_FREERTOS_H

#if defined CALLTAPE_TRACING && !defined __ASSEMBLER__
#include "firmware.h"

/* NOLINTBEGIN(readability-identifier-naming) */
#undef configRECORD_STACK_HIGH_ADDRESS
#define configRECORD_STACK_HIGH_ADDRESS 1

#define traceTASK_CREATE(task) calltape_task_created((uintptr_t)(task), (task)->pcTaskName)
#define traceTASK_DELETE(task) calltape_task_deleted((uintptr_t)(task))

/* Whether the task that is being switched out is still ready. -1 until there has been one. */
__attribute__((__unused__)) static int calltape_task_was_ready = -1;

#define traceTASK_SWITCHED_OUT() \
  (calltape_task_was_ready =     \
       listIS_CONTAINED_WITHIN(&pxReadyTasksLists[pxCurrentTCB->uxPriority], &pxCurrentTCB->xStateListItem))

/* Cortex-M switches in an interrupt. Elsewhere, and as the scheduler starts, the kernel goes on for a while
 * on the stack that it has. */
#ifdef CALLTAPE_CORTEX_M
#define CALLTAPE_STACK_CHANGES_LATER (calltape_task_was_ready < 0)
#define traceISR_ENTER() calltape_interrupt_enter(0)
#define traceISR_EXIT() calltape_interrupt_exit()
#define traceISR_EXIT_TO_SCHEDULER() calltape_interrupt_exit()
#else
#define CALLTAPE_STACK_CHANGES_LATER 1
#endif

#define traceTASK_SWITCHED_IN()                                                     \
  do {                                                                              \
    const TCB_t* const calltape_task = pxCurrentTCB;                                \
    if (CALLTAPE_STACK_CHANGES_LATER)                                               \
      calltape_next_stack(calltape_task->pxStack, calltape_task->pxEndOfStack + 1); \
    calltape_task_switch((uintptr_t)calltape_task, calltape_task_was_ready > 0);    \
  } while (0)

/* A tickless sleep is counted from its beginning, so the tick that ends it must not come between. */
__attribute__((__unused__)) static volatile int calltape_is_asleep;

#define traceLOW_POWER_IDLE_BEGIN() (calltape_is_asleep = 1, calltape_tick(0))
#define traceLOW_POWER_IDLE_END() (calltape_is_asleep = 0)
#define traceTASK_INCREMENT_TICK(count) (calltape_is_asleep ? (void)0 : calltape_tick(0))
#define traceINCREASE_TICK_COUNT(ticks) \
  calltape_tick((uint64_t)(ticks) * (calltape_port_clock_hz() / configTICK_RATE_HZ))
/* NOLINTEND(readability-identifier-naming) */

#endif
#endif
