#include "untraced.h"

#include <setjmp.h>

static jmp_buf protected_call;

__attribute__((noinline)) static void from_deeper(Callback function) {
  char padding[512];
  __asm__ volatile("" : : "r"(padding) : "memory");
  function();
  __asm__ volatile("" : : "r"(padding) : "memory");
}

void protect(Callback body, Callback handler, int deeper) {
  if (setjmp(protected_call) == 0) {
    body();
  } else if (deeper) {
    from_deeper(handler);
  } else {
    handler();
  }
}

void bail_out(void) { longjmp(protected_call, 1); }

void event_loop(const Callback* callbacks, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    for (const Callback* callback = callbacks; *callback; ++callback) {
      round % 2 ? from_deeper(*callback) : (*callback)();
    }
  }
}

void do_nothing(void) {}
