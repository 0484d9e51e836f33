// Stock gprof prints the true counts, callers and times, for threads, with and without PIE.
//
// RUN: %cc -pie -fPIE -pthread %s -o %t && %record %t && %calltape export -o %t.gmon %t.tape
// RUN: %gprof -b %t %t.gmon | FileCheck %s
// RUN: %python %S/Inputs/gprof_times.py %calltape %t.tape %t %t.gmon %gprof
// RUN: %calltape export -o %t.gmon --symbols %t.symbols %t.tape
// RUN: %gprof -b -S %t.symbols %t %t.gmon | FileCheck %s
// RUN: %cc -no-pie -pthread %s -o %t && %record %t && %calltape export -o %t.gmon %t.tape
// RUN: %gprof -b %t %t.gmon | FileCheck %s
//
// CHECK-LABEL: Flat profile:
// CHECK-DAG: {{ 400000 .*}} leaf
// CHECK-DAG: {{ 4 .*}} worker
// CHECK-DAG: {{ 2 .*}} take_a_nap_of_twenty_ms
// CHECK-DAG: {{ 1 .*}} main
// CHECK-LABEL: Call graph
// CHECK-DAG: 4/4 {{_start|\(no.*caller\)}}
// CHECK-DAG: 400000/400000 worker
// CHECK-DAG: 2/2 main
// CHECK-DAG: 1+176 fib

#include <pthread.h>
#include <unistd.h>

static void leaf(void) {}
static void take_a_nap_of_twenty_ms(void) { usleep(20000); }
static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

static void* worker(void* unused) {
  for (int i = 0; i < 100000; ++i) leaf();
  return unused;
}

int main(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], 0, worker, 0);
  take_a_nap_of_twenty_ms();
  take_a_nap_of_twenty_ms();
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], 0);
  return fib(10) != 55;
}
