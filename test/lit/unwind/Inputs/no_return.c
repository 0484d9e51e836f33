// Crashes under functions that have no epilogue.
#include <string.h>

char* volatile nowhere;

__attribute__((noipa)) void crash(void) {
#ifdef IN_STRLEN
  *nowhere = (char)strlen(nowhere);
#else
  *nowhere = 1;
#endif
}

__attribute__((noipa)) void middle(void) {
#if defined(__arm__) && !defined(__thumb__)
  __asm__ volatile("mov r3, pc; bx r3" : : : "r3");  // It goes on, but the walker cannot tell.
#endif
  crash();
  __builtin_trap();
}

int main(void) {
  middle();
  __builtin_trap();
}
