// Stands for a library that comes without source.
#include <stdlib.h>

typedef int Compare(const void*, const void*);

__attribute__((noinline)) int vendor_inner(int* items, int count, Compare* compare) {
  volatile char padding[200];
  padding[0] = 1;
  qsort(items, count, sizeof *items, compare);
  return items[0] + padding[0];
}

int vendor_sort(int* items, int count, Compare* compare) {
  return vendor_inner(items, count, compare) + count;
}
