// A library that is not traced.
#include <sys/prctl.h>

#include "burn.h"

__attribute__((noinline)) static void vendor_inner(int milliseconds) { BURN(milliseconds); }

void vendor_work(int milliseconds) {
  vendor_inner(milliseconds);
  SPIN(1);
}

void vendor_call(void (*callback)(void)) {
  callback();
  SPIN(1);
}

void vendor_descend(int levels) {
  char room[1000];
  KEEP(room);
  levels > 0 ? vendor_descend(levels - 1) : vendor_inner(10);
  KEEP(room);
}

void* vendor_thread(void* result) {
  prctl(PR_SET_NAME, "vendor");
  vendor_work(20);
  return result;
}
