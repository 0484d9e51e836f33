// The C library calls the program's own allocator, also to start a thread. The runtime must not come back to
// it.
//
// RUN: %cc -fno-builtin -pthread %s -o %t
// DEFINE: %{list} = %edges --any-caller take %t.tape
// RUN: %plain_cc -fno-builtin -pthread %s -o %t.plain
// RUN: (%t.plain && %record %t && %{list}) | FileCheck %s --implicit-check-not=lost
// RUN: (%t.plain && %alone %t && %{list}) | FileCheck %s --implicit-check-not=lost
//
// CHECK: [[#BLOCKS:]] blocks
// CHECK: {{^}}[[#BLOCKS]] blocks
// CHECK: * -> take [[#BLOCKS]]{{$}}

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static _Alignas(16) char heap[1 << 20];
static atomic_size_t used;
static atomic_int blocks;

static void* take(size_t size) {
  ++blocks;
  return heap + atomic_fetch_add(&used, (size + 15) / 16 * 16);
}

void* malloc(size_t size) { return take(size); }
void* calloc(size_t count, size_t size) { return take(count * size); }
void free(void* block) {}

static void* start(void* text) { return strdup(text); }

int main(void) {
  puts(strdup("started"));
  pthread_t thread;
  pthread_create(&thread, NULL, start, "text");
  pthread_join(thread, NULL);
  printf("%d blocks\n", blocks);
}
