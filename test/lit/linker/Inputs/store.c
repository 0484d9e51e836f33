#include "store.h"

int store_version = 2;
static int count;

__attribute__((noinline)) int store_count(void) { return count; }

__attribute__((noinline)) static void store_grow(void) { ++count; }

int (*volatile store_counter)(void) = store_count;

int store_put(const char* name, store_item item) {
  store_grow();
  return (int)checksum(name) + item.key + store_count();
}

int store_visit(int (*visitor)(int, int)) { return visitor(store_counter(), 10) + 1; }

int store_log(const char* format, ...) { return format[0]; }
