// Crashes under functions that have no epilogue.
#include <string.h>

char *volatile nowhere;

__attribute__((noipa)) void crash(void) {
#ifdef IN_STRLEN
  *nowhere = (char)strlen(nowhere);
#else
  *nowhere = 1;
#endif
}

__attribute__((noipa)) void middle(void) {
  crash();
  __builtin_trap();
}

int main(void) {
  middle();
  __builtin_trap();
}
