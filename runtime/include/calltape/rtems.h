/* Tells calltape about RTEMS's threads. Before <rtems/confdefs.h>:
 *
 *   #define CONFIGURE_INITIAL_EXTENSIONS CALLTAPE_RTEMS_EXTENSION
 *
 * A fatal error then also prints the rings to the console. */
#ifndef CALLTAPE_RTEMS_H
#define CALLTAPE_RTEMS_H

#include <rtems.h>

#include "firmware.h"

#ifdef CALLTAPE_TRACING
#ifdef __cplusplus
extern "C" {
#endif
CALLTAPE_SKIP bool calltape_rtems_create(rtems_tcb* executing, rtems_tcb* created);
CALLTAPE_SKIP void calltape_rtems_delete(rtems_tcb* executing, rtems_tcb* deleted);
CALLTAPE_SKIP void calltape_rtems_switch(rtems_tcb* executing, rtems_tcb* heir);
CALLTAPE_SKIP void calltape_rtems_begin(rtems_tcb* executing);
CALLTAPE_SKIP void calltape_rtems_terminate(rtems_tcb* executing);
CALLTAPE_SKIP void calltape_rtems_fatal(rtems_fatal_source source, bool unused, rtems_fatal_code code);
#ifdef __cplusplus
}
#endif

#define CALLTAPE_RTEMS_EXTENSION \
  {calltape_rtems_create,        \
   NULL,                         \
   NULL,                         \
   calltape_rtems_delete,        \
   calltape_rtems_switch,        \
   calltape_rtems_begin,         \
   NULL,                         \
   calltape_rtems_fatal,         \
   calltape_rtems_terminate}
#else
#define CALLTAPE_RTEMS_EXTENSION {NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL}
#endif

#endif
