// Crashes in a callback of qsort, under functions with frames of several shapes.
#include <alloca.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

int* volatile nowhere;
volatile int size = 24;

static inline __attribute__((always_inline)) void poke(int value) {
  *nowhere = value;  // Line 11.
}

KEEP int compare(const void* left, const void* right) {
  poke(*(const int*)left);  // Line 15.
  return *(const int*)left - *(const int*)right;
}

KEEP int sort(int* numbers) {
  qsort(numbers, 2, sizeof *numbers, compare);  // Line 20.
  return numbers[0];
}

KEEP int with_alloca(void) {
  int* numbers = alloca(size);
  numbers[0] = numbers[1] = size;
  return sort(numbers) + size;
}

KEEP int realigned(void) {
  _Alignas(64) volatile char bytes[64];
  bytes[0] = size;
  return with_alloca() + bytes[0];
}

KEEP int large(void) {
  volatile char bytes[10000];
  bytes[size] = 1;
  return realigned() + bytes[size];
}

int main(void) { return large() + 1; }
