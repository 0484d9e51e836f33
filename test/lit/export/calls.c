// Every format has the numbers of `report` and `graph`, under each filter. At -O0 there are no tail calls.
//
// REQUIRES: once
// RUN: %cc -O0 -pthread %s -o %t && %record %t
// RUN: %check_exports %t.tape | FileCheck %s
// RUN: %check_exports %t.tape --function work --hide twice | FileCheck %s --check-prefix=ROOTED
// RUN: %check_exports %t.tape --depth 2 --min-time 2ms | FileCheck %s --check-prefix=LONG
// RUN: %check_exports %t.tape --thread worker | FileCheck %s --check-prefix=WORKERS
//
// CHECK: thread [[PID:[0-9]+]] [[PID]] calls.c.tmp
// CHECK-NEXT: B main {}
// CHECK: B leaf {"via": "pointer at calls.c:[[LINE:[0-9]+]]"} via=pointer at calls.c:[[LINE]]
// CHECK: E {"estimated": true} estimated=true
// CHECK-COUNT-3: thread [[PID]] {{[0-9]+}} worker
// CHECK: (no known caller) -> main 1
// CHECK-NEXT: (no known caller) -> start 3
// CHECK-NEXT: dive -> dive 300
// CHECK-NEXT: main -> dive 1
// CHECK-NEXT: main -> nap 1
// CHECK-NEXT: main -> work 1
// CHECK-NEXT: start -> work 3
// CHECK-NEXT: twice -> leaf 80
// CHECK-NEXT: work -> leaf 40
// CHECK-NEXT: work -> twice 40
// CHECK-NEXT: pprof: Deep or varied recursion is folded
// CHECK: dot: ~ marks an estimate.
//
// ROOTED: main -> work 1
// ROOTED-NEXT: start -> work 3
// ROOTED-NEXT: work -> leaf 120
//
// LONG: main -> nap 1
//
// WORKERS-NOT: B main
// WORKERS: twice -> leaf 60
//
// RUN: %calltape export -o %t.json %t.tape 2>&1 | grep 'Calls nest 302 deep, .* --depth 250'
//
// Tapes are merged.
// RUN: cp %t.tape %t.first.tape && %record %t
// RUN: %check_exports %t.first.tape %t.tape --depth 1 | FileCheck %s --check-prefix=MERGED
// MERGED: (no known caller) -> main 2
// MERGED-NEXT: (no known caller) -> start 6

#include <calltape/calltape.h>
#include <pthread.h>
#include <unistd.h>

static void leaf(void) {}
static void (*pointer)(void) = leaf;
static void nap(void) { usleep(3000); }
static int dive(int depth) { return depth == 0 ? 0 : 1 + dive(depth - 1); }

static void twice(void) {
  leaf();
  leaf();
}

static void work(void) {
  for (int i = 0; i < 10; ++i) {
    pointer();
    twice();
  }
}

static void* start(void* unused) {
  calltape_thread_name("worker");
  work();
  return unused;
}

int main(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], 0, start, 0);
  work();
  nap();
  dive(300);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], 0);
}
