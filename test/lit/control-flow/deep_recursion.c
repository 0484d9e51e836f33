// Neither the runtime nor the reader has a limit on depth.
//
// RUN: %cc -pthread %s -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
//
// CHECK: descend -> bottom 1
// CHECK: descend -> descend 100000
// CHECK: start -> descend 1
// CHECK: (none) -> main 1
// CHECK: (none) -> start 1
// CHECK: start -> top 1

#include <pthread.h>

static volatile int effect;

static void bottom(void) {}
static void top(void) {}

static void descend(int depth) {
  depth == 0 ? bottom() : descend(depth - 1);
  effect = depth;
}

static void* start(void* unused) {
  descend(100000);
  top();
  return NULL;
}

int main(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 20);
  pthread_t thread;
  return pthread_create(&thread, &attributes, start, NULL) || pthread_join(thread, NULL);
}
