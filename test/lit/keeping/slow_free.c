// The time of a slow `free` does not go to a short loop that follows it, in the recorder or in the reader.
//
// RUN: split-file %s %t.d && %compiler -c %t.d/free.c -o %t.o && %cc %t.d/main.c %t.o -o %t
// RUN: %calltape record --slow 'drop>20ms' -o %t.tape -- %t
// RUN: %calltape report --min-time 20ms %t.tape | FileCheck %s --implicit-check-not=spin
// CHECK: {{^ +}}1 {{.*}} drop

//--- free.c
#include <unistd.h>

char large;

void free(void* block) {
  if (block == &large) usleep(200000);
}

//--- main.c
#include <stdlib.h>

extern char large;
static void* volatile block = &large;
static volatile int sink;

static void drop(void) {
  free(block);
  ++sink;
}

static void spin(int laps) {
  while (laps-- != 0) ++sink;
}

int main(int argc, char** argv) {
  drop();
  spin(argc * 3000);
  return 0;
}
