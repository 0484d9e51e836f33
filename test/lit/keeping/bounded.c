// The recorder's memory stays bounded, and its count of events exact, through many short threads and
// processes and a call that lasts for all of the run.
//
// REQUIRES: once
// RUN: %cc %s -o %t -pthread
// DEFINE: %{peak} = %python %S/../control-flow/Inputs/peak_memory.py
// RUN: %record %t && %summary %t.tape > %t.log
// RUN: %{peak} 150 %calltape record -o %t.tape --ring 256K -- %t && %summary %t.tape >> %t.log
// RUN: %{peak} 150 %calltape record -o %t.tape --slow 'main>1ms' --slow-size 1M -- %t && %summary %t.tape >> %t.log
// RUN: FileCheck %s --implicit-check-not=damaged < %t.log
//
// CHECK:      events {{[0-9]+}} + 0 = [[#ALL:]]
// CHECK:      calls last_words 1
// CHECK:      events {{[0-9]+}} + {{[1-9][0-9]+}} = [[#ALL]]
// CHECK:      slow main
// CHECK:      calls last_words 1
// CHECK:      events {{[0-9]+}} + {{[1-9][0-9]+}} = [[#ALL]]

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void step(void) {}
static void last_words(void) {}

// 240 KB of events, 1,000 times.
static void* work(void* unused) {
  for (int i = 0; i < 15000; ++i) step();
  return unused;
}

int main(void) {
  for (int i = 0; i < 1000; ++i) {
    pthread_t thread;
    if (i % 5 != 0) {
      pthread_create(&thread, NULL, work, NULL);
      pthread_join(thread, NULL);
    } else if (fork() == 0) {
      return work(NULL) != NULL;
    } else {
      wait(NULL);
    }
  }
  last_words();
}
