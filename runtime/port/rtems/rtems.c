// The port for RTEMS 6 and later, and its user extensions. It must be compiled without the plugin, which
// would trace the inline functions of RTEMS's headers.
#ifdef __rtems__

#ifndef CALLTAPE_TRACING
#define CALLTAPE_TRACING
#pragma GCC diagnostic ignored "-Wattributes"
#endif

#include <calltape/rtems.h>
#include <rtems/bspIo.h>
#include <rtems/counter.h>
#include <rtems/score/smpimpl.h>
#include <rtems/score/threadimpl.h>

unsigned calltape_port_start_clock(void) { return 32; }

uint32_t calltape_port_clock(void) { return rtems_counter_read(); }

uint32_t calltape_port_clock_hz(void) { return rtems_counter_frequency(); }

unsigned calltape_port_cpu(void) { return rtems_scheduler_get_processor(); }

#ifndef CALLTAPE_CORTEX_M
uint32_t calltape_port_mask(void) {
  rtems_interrupt_level level;
  rtems_interrupt_local_disable(level);
  return level;
}

void calltape_port_unmask(uint32_t before) { rtems_interrupt_local_enable(before); }

// RTEMS does not keep the vector, so each level of nesting is one thread.
uint32_t calltape_port_interrupt(void) { return _Per_CPU_Get()->isr_nest_level; }
#endif

bool calltape_rtems_create(rtems_tcb* executing, rtems_tcb* created) {
  (void)executing;
  if (rtems_scheduler_get_processor_maximum() > calltape_setup.cpus)
    calltape_fatal("too few processors in CALLTAPE_RINGS");
  char name[THREAD_DEFAULT_MAXIMUM_NAME_SIZE + 1];
  _Thread_Get_name(created, name, sizeof name);
  calltape_task_created(created->Object.id, name);
  return true;
}

void calltape_rtems_delete(rtems_tcb* executing, rtems_tcb* deleted) {
  (void)executing;
  calltape_task_deleted(deleted->Object.id);
}

// The delete extension comes only when some later call needs the thread's memory.
void calltape_rtems_terminate(rtems_tcb* executing) { calltape_task_deleted(executing->Object.id); }

void calltape_rtems_switch(rtems_tcb* executing, rtems_tcb* heir) {
  calltape_task_switch(heir->Object.id, executing != NULL && executing->current_state == STATES_READY);
}

// The switch to a processor's first thread has no extension.
void calltape_rtems_begin(rtems_tcb* executing) { calltape_task_switch(executing->Object.id, false); }

static void print_line(const char* line) { printk("%s", line); }

void calltape_rtems_fatal(rtems_fatal_source source, bool unused, rtems_fatal_code code) {
  (void)unused;
  // The other processors are only being shut down.
  if (source == RTEMS_FATAL_SOURCE_SMP && code == SMP_FATAL_SHUTDOWN_RESPONSE) return;
  if (source == RTEMS_FATAL_SOURCE_EXIT) {
    calltape_exit((int)code);
  } else if (source == INTERNAL_ERROR_CORE) {
    calltape_fatal(rtems_internal_error_text(code));
  } else {
    calltape_fatal(rtems_fatal_source_text(source));
  }
  calltape_print(print_line);
}

#endif
