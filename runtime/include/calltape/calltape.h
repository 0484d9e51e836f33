/* calltape's C API. Any thread may call any of it. None of it changes errno.
 *
 * `calltape cc` defines CALLTAPE_TRACING. Without that macro the functions are empty and need no library.
 */
#ifndef CALLTAPE_CALLTAPE_H
#define CALLTAPE_CALLTAPE_H

/* Firmware may have no C library. */
#if __STDC_HOSTED__
#include <errno.h>
#define CALLTAPE_NOT_TRACED ENOSYS
#else
#define CALLTAPE_NOT_TRACED (-1)
#endif

#include "attributes.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#ifdef CALLTAPE_TRACING
#ifdef __cplusplus
#define CALLTAPE_FUNCTION(declaration, untraced) extern "C" declaration;
#else
#define CALLTAPE_FUNCTION(declaration, untraced) declaration;
#endif
#elif defined __GNUC__
#define CALLTAPE_FUNCTION(declaration, untraced) \
  static __inline__ __attribute__((__always_inline__, __unused__)) declaration { untraced; }
#else
#define CALLTAPE_FUNCTION(declaration, untraced) \
  static inline declaration { untraced; }
#endif

/* NOLINTEND(bugprone-macro-parentheses) */

/* Switches recording on for all threads. Returns 0, or an error number: ENOSYS if the program is not traced
 * or cannot record, EACCES if its code was patched and can no longer be written. */
CALLTAPE_FUNCTION(int calltape_start(void), return CALLTAPE_NOT_TRACED)

/* Switches it off. What was recorded stays. */
CALLTAPE_FUNCTION(void calltape_stop(void), (void)0)

/* Writes what has been recorded so far to `path`, or to PROGRAM.PID.N.tape if that is null, and goes on
 * recording. Under `calltape record` the recorder chooses the name. Returns 0, or an error number. */
CALLTAPE_FUNCTION(int calltape_snapshot(const char* path), (void)path; return CALLTAPE_NOT_TRACED)

/* Notes a moment on this thread. Keeps 255 bytes of the text. Safe in a signal handler. */
CALLTAPE_FUNCTION(void calltape_mark(const char* text), (void)text)

/* Notes the present value of a quantity. Keeps 255 bytes of the name. Safe in a signal handler. */
CALLTAPE_FUNCTION(void calltape_counter(const char* name, double value), (void)name; (void)value)

/* Names this thread in tapes, instead of the name that the system has. Keeps 47 bytes. */
CALLTAPE_FUNCTION(void calltape_thread_name(const char* name), (void)name)

#undef CALLTAPE_FUNCTION
#undef CALLTAPE_NOT_TRACED

#endif
