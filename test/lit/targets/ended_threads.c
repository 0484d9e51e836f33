// The flight recorder keeps fewer ended threads where each takes a page of 64 KiB, or addresses are few.
//
// REQUIRES: aarch64 || arm
// RUN: %cc -static -pthread %s -o %t
// RUN: %alone %if aarch64 %{QEMU_PAGESIZE=65536%} CALLTAPE_RING=1M %t && %edges %t.tape | FileCheck %s
//
// CHECK: (none) -> start 10{{[23][0-9]$}}
// CHECK: keeps only the latest of the threads that have ended

#include <pthread.h>

static void* start(void* unused) { return unused; }

int main(void) {
  for (int i = 0; i < 1100; ++i) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, start, NULL) != 0) return 1;
    pthread_join(thread, NULL);
  }
}
