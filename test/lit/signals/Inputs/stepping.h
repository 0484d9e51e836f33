// With the trap flag set, the processor raises SIGTRAP after each instruction. Handlers start without it.
// These are macros because functions would be traced.
#pragma once

#include <signal.h>
#include <stddef.h>

#define HANDLE(signal, handler, flags) \
  sigaction(signal, &(struct sigaction){.sa_sigaction = (handler), .sa_flags = SA_SIGINFO | (flags)}, NULL)

#define TRAP_FLAG 0x100

// Steps over the red zone, where the compiler may keep variables.
#define CHANGE_FLAGS(operation, mask)                                                                        \
  __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; " operation " %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp" \
                   :                                                                                         \
                   : "i"(mask)                                                                               \
                   : "memory", "cc")
#define START_STEPPING() CHANGE_FLAGS("orq", TRAP_FLAG)
#define STOP_STEPPING() CHANGE_FLAGS("andq", ~TRAP_FLAG)

#define SAVED(context, name) (((ucontext_t*)(context))->uc_mcontext.gregs[name])
#define NEXT_BYTE(context, index) (((const unsigned char*)SAVED(context, REG_RIP))[index])
#define AT_SYSTEM_CALL(context) (NEXT_BYTE(context, 0) == 0x0f && NEXT_BYTE(context, 1) == 0x05)

// For handlers. A trap while SIGTRAP is blocked is fatal, and the runtime blocks signals to switch chunks.
#define STOP_AT_SYSTEM_CALL(context) (SAVED(context, REG_EFL) &= AT_SYSTEM_CALL(context) ? ~TRAP_FLAG : ~0)
