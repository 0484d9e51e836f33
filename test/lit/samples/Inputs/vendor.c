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
  volatile char room[1000];
  room[0] = 0;
  levels > 0 ? vendor_descend(levels - 1) : vendor_inner(10);
  room[1] = room[0];
}

void* vendor_thread(void* result) {
  prctl(PR_SET_NAME, "vendor");
  vendor_work(20);
  return result;
}
