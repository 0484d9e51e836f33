// Samples follow threads, forks and execs, and libraries that take each other's addresses.
//
// REQUIRES: once
// RUN: %plain_cc -shared -fPIC %S/Inputs/vendor.c -o %t.so
// RUN: %cc -shared -fPIC -DNAME=in_first_plugin %S/Inputs/plugin.c -o %t.1.so
// RUN: %cc -shared -fPIC -DNAME=in_other_plugin %S/Inputs/plugin.c -o %t.2.so
// RUN: %cc -I%S/Inputs %s %t.so -o %t -pthread && %plain_cc -I%S/Inputs %s %t.so -o %t.plain -pthread
// RUN: %record sh -c '%t.plain again && %t %t.1.so %t.2.so'
// RUN: %cpu %t.tape | %exactly %s
// RUN: %stacks %t.tape | FileCheck %s --check-prefix=STACKS
// RUN: %cpu %t.tape --thread vendor | %exactly %s --check-prefix=THREAD
// RUN: %calltape info %t.tape | FileCheck %s --check-prefix=INFO
//
// CHECK: after_exec 1
// CHECK: in_child 1
// CHECK: in_first_plugin 1
// CHECK: in_other_plugin 1
// CHECK: in_thread 1
// CHECK: vendor_inner untraced
//
// STACKS-DAG: {{^}}main;in_child {{[1-9]}}
// STACKS-DAG: {{^}}main;after_exec {{[1-9]}}
// STACKS-DAG: {{^}}in_thread {{[1-9]}}
// STACKS-DAG: {{^}}vendor_thread;vendor_work;vendor_inner {{[1-9]}}
//
// THREAD: vendor_inner untraced
//
// INFO: on a CPU {{.*}}, and {{[1-9][0-9].*}} ms in programs that are not traced
// INFO: "vendor" of process {{[0-9]+}}: 0 calls, 0 events, {{.*}} ms of CPU time
//
// Threads and processes that end before their first sample are not passed over in silence.
// RUN: %calltape record --sample-rate 100 -o %t.tape -- %t brief
// RUN: %calltape report --sort cpu %t.tape | FileCheck %s --check-prefix=BRIEF
// BRIEF: Samples cover {{[0-9]+}}% of the {{.*}} that the program ran.
// BRIEF-NOT: lost

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

void* vendor_thread(void* result);

static void in_child(void) { BURN(20); }
static void after_exec(void) { BURN(20); }

static void* in_thread(void* result) {
  BURN(20);
  return result;
}

static void* briefly(void* result) {
  BURN_WITH(0.25, SPIN(1000));
  return result;
}

static void run_thread(void* (*function)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, function, NULL);
  pthread_join(thread, NULL);
}

static void run_plugin(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  ((void (*)(void))dlsym(plugin, "plugin_main"))();
  dlclose(plugin);
}

int main(int argc, char** argv) {
  if (strcmp(argv[1], "again") == 0) {
    after_exec();
  } else if (strcmp(argv[1], "brief") == 0) {
    BURN(30);
    for (int i = 0; i < 1500; ++i) run_thread(briefly);
    for (int i = 0; i < 100; ++i) {
      if (fork() == 0) _exit(briefly(NULL) != NULL);
      wait(NULL);
    }
  } else {
    run_thread(in_thread);
    run_thread(vendor_thread);
    run_plugin(argv[1]);
    run_plugin(argv[2]);
    if (fork() == 0) {
      in_child();
      execl(argv[0], argv[0], "again", NULL);
    }
    wait(NULL);
  }
  return 0;
}
