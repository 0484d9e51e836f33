// --ring keeps the newest events of each thread and counts the others exactly, however the program ends.
//
// REQUIRES: once
// RUN: %cc %s -o %t -pthread
// DEFINE: %{ring} = %calltape record -o %t.tape --ring 128K --
// RUN: %record %t 0 && %summary %t.tape | grep events > %t.log
// RUN: %{ring} %t 0 && %summary %t.tape >> %t.log
// RUN: not %{ring} %t 9 && %summary %t.tape | grep -e last_words -e ending -e damaged >> %t.log
// RUN: not %{ring} %t 15 && %summary %t.tape | grep -e last_words -e ending -e damaged >> %t.log
// RUN: %exactly %s < %t.log
//
// CHECK: events {{[0-9]+}} + 0 = [[#ALL:]]
// CHECK: calls in_child {{[78][0-9][0-9][0-9]}}
// CHECK: calls in_main {{[78][0-9][0-9][0-9]}}
// CHECK: calls in_thread {{[78][0-9][0-9][0-9]}}
// CHECK: calls last_words 1
// CHECK: events {{[0-9]+}} + {{[0-9]+}} = [[#ALL]]
// CHECK-COUNT-2: ending exited
// CHECK: calls last_words 1
// CHECK: ending SIGKILL
// CHECK: ending exited
// CHECK: calls last_words 1
// CHECK: ending SIGTERM
// CHECK: ending exited

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void first_words(void) {}
static void last_words(void) {}
static void in_main(void) {}
static void in_thread(void) {}
static void in_child(void) {}

static void* work(void* unused) {
  for (int i = 0; i < 100000; ++i) in_thread();
  return unused;
}

int main(int argc, char** argv) {
  first_words();
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    for (int i = 0; i < 100000; ++i) in_child();
    return 0;
  }
  wait(NULL);
  for (int i = 0; i < 100000; ++i) in_main();
  last_words();
  // SIGTERM goes to the recorder, which passes it on unless the program itself sent it.
  const int ending = atoi(argv[argc - 1]);
  char command[32];
  snprintf(command, sizeof command, "kill -%d %d", ending, ending == SIGTERM ? getppid() : getpid());
  alarm(60);
  if (ending != 0 && system(command) != 0) return 1;
  if (ending != 0) pause();
}
