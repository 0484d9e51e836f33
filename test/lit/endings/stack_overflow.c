// A stack overflow, in any thread, leaves a tape with the whole recursion, though a hook may be what
// overflows.
//
// RUN: %cc -pthread %s -o %t && ulimit -c 0
// DEFINE: %{check} = test $? = 139 && %calltape report %t.tape 2>&1 | FileCheck %s --implicit-check-not=calltape:
// RUN: %record sh -c 'ulimit -s 512 && exec %t'; %{check} --check-prefix=MAIN
// RUN: (ulimit -s 512 && %alone %t); %{check} --check-prefix=MAIN
// RUN: %record %t thread; %{check} --check-prefix=THREAD
// RUN: %alone %t thread; %{check} --check-prefix=THREAD
//
// MAIN: died of SIGSEGV in descend x{{[0-9]+}} <- start <- main{{$}}
// THREAD: died of SIGSEGV in descend x{{[0-9]+}} <- start, on thread

#include <pthread.h>

static volatile int effect;

static void descend(int depth) {
  if (depth >= 0) descend(depth + 1);
  effect = depth;
}

static void* start(void* unused) {
  descend(0);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc == 1) return start(NULL) != NULL;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread;
  pthread_create(&thread, &attributes, start, NULL);
  pthread_join(thread, NULL);
}
