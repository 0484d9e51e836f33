// A slow `free` is found wherever the stamps fall, also on its own event, and also if it is a tail call.
//
// RUN: split-file %s %t.d && %compiler -c %t.d/free.c -o %t.o && %cc %t.d/main.c %t.o -o %t
// RUN: %calltape record --slow 'drop>1ms' -o %t.tape -- %t 2>&1 | FileCheck %s
// RUN: %calltape record --slow 'drop_last>1ms' -o %t.tape -- %t last 2>&1 | FileCheck %s
// RUN: %calltape record --exact --slow 'drop_last>1ms' -o %t.tape -- %t last 2>&1 | FileCheck %s
// CHECK: 128 of 128 calls took longer

//--- free.c
#include <unistd.h>

char large;

void free(void* block) {
  if (block == &large) usleep(1500);
}

//--- main.c
#include <stdlib.h>
#include <unistd.h>

extern char large;
static void* volatile block = &large;
static volatile int sink;

static void drop(void) {
  free(block);
  ++sink;
}

static void drop_last(void) { free(block); }

static void tiny(void) { ++sink; }

int main(int argc, char** argv) {
  // Each round takes an odd number of words, so that the paced stamp falls on each event in turn.
  for (int round = 0; round < 128; ++round) {
    tiny();
    if (argc == 1) drop();
    if (argc != 1) drop_last();
    tiny();
    sink += getpid();
  }
  return 0;
}
