// Sampling needs no privilege, and says so when it is forbidden or loses samples.
//
// REQUIRES: once
// RUN: %cc -I%S/Inputs %s -o %t && %plain_cc %S/Inputs/restrict.c -o %t.restrict
//
// RUN: %t.restrict seccomp %record %t 2> %t.log && %exactly %s --check-prefix=REFUSED < %t.log
// RUN: %calltape report --json %t.tape | FileCheck %s --check-prefix=CALLS --implicit-check-not=cpu_ns
// RUN: %t.restrict seccomp %calltape record --sample-rate 0 -o %t.tape -- %t 2>&1 | count 0
// REFUSED: calltape: recording without CPU samples (perf_event_open: Operation not permitted). {{.*}} --sample-rate 0 silences this.
// CALLS: "name":"work",{{.*}}"calls":1,
//
// RUN: %t.restrict privileges %record %t 2>&1 | count 0
// RUN: %cpu %t.tape | %exactly %s
// CHECK: work 1
//
// The program stops the recorder for longer than its rings last. Mappings are among the records that are
// lost.
// RUN: %cc -shared -fPIC -DNAME=in_plugin %S/Inputs/plugin.c -o %t.so
// RUN: %record %t %t.so 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: %calltape report %t.tape 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: %cpu %t.tape | grep in_plugin
// RUN: protoc --decode=calltape.proto.Tape -I%source_dir/proto calltape.proto < %t.tape | FileCheck %s --check-prefix=UNKNOWN
// LOST: {{[1-9][0-9]+}} CPU samples are lost: the recorder fell behind
// UNKNOWN: changes: UNKNOWN
// UNKNOWN: changes: RUNS
//
// RUN: not %calltape record --sample-rate 1000000 -- %t 2>&1 | FileCheck %s --check-prefix=RATE
// RUN: env CALLTAPE_SAMPLE_RATE=often not %calltape record -- %t 2>&1 | FileCheck %s --check-prefix=RATE
// RATE: {{--sample-rate|CALLTAPE_SAMPLE_RATE}}: '{{.*}}' is not a whole number from 0 to 20000

#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

static void work(void) { BURN(30); }

static void overflow(const char* path) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  kill(getppid(), SIGSTOP);
  BURN(150);
  // Each makes a record.
  void* page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REPEAT(25000)
  page = mmap(page, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  void* plugin = dlopen(path, RTLD_NOW);
  kill(getppid(), SIGCONT);
  REPEAT(10) {
    usleep(10000);
    ((void (*)(void))dlsym(plugin, "plugin_main"))();
  }
  usleep(300000);
}

int main(int argc, char** argv) {
  argc > 1 ? overflow(argv[1]) : work();
  return 0;
}
