// However the program dies, every call up to the last is kept, and the tape says how and where.
//
// REQUIRES: optimized
// RUN: %cc %s -o %t && ulimit -c 0
// DEFINE: %{check} = %edges --endings %t.tape | %exactly %s
// RUN: %record %t fault; test $? = 139 && %{check} -DHOW=SIGSEGV
// RUN: %alone %t fault; test $? = 139 && %{check} -DHOW=SIGSEGV
// RUN: %record %t abort; test $? = 134 && %{check} -DHOW=SIGABRT
// RUN: %alone %t abort; test $? = 134 && %{check} -DHOW=SIGABRT
// RUN: %record %t terminate; test $? = 143 && %{check} -DHOW=SIGTERM
// RUN: %alone %t terminate; test $? = 143 && %{check} -DHOW=SIGTERM
// RUN: %record %t exit; test $? = 7 && %{check} -DHOW='exited 7'
// RUN: %alone %t exit; test $? = 7 && %{check} -DHOW='exited 7'
// RUN: %record %t _exit; test $? = 7 && %{check} -DHOW='exited 7'
// RUN: %alone %t _exit; test $? = 7 && %{check} -DHOW=exited
// RUN: %alone %t quick_exit; test $? = 7 && %{check} -DHOW=exited
// RUN: %record %t kill; test $? = 137 && %{check} -DHOW=SIGKILL
// RUN: %calltape report %t.tape | FileCheck %s --check-prefix=REPORT
//
// CHECK: main -> die 1
// CHECK: (none) -> main 1
// CHECK: main -> work 10000
// CHECK: ending [[HOW]] in die <- main
//
// REPORT: (pid {{[0-9]+}}) died of SIGKILL in die <- main

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int* volatile nowhere;

static void work(void) {}

static void die(const char* how) {
  if (strcmp(how, "abort") == 0) abort();
  if (strcmp(how, "terminate") == 0) raise(SIGTERM);
  if (strcmp(how, "kill") == 0) raise(SIGKILL);
  if (strcmp(how, "exit") == 0) exit(7);
  if (strcmp(how, "_exit") == 0) _exit(7);
  if (strcmp(how, "quick_exit") == 0) quick_exit(7);
  *nowhere = 1;
}

int main(int argc, char** argv) {
  for (int i = 0; i < 10000; ++i) work();
  die(argv[1]);
}
