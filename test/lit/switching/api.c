// Marks, counters, thread names and snapshots; and the same source where tracing is not built in.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{strict} = -Wall -Wextra -Wpedantic -Werror -pthread
// RUN: %cc %{strict} %s -o program && %cxx %{strict} -x c++ %s -o program++
// RUN: env CALLTAPE_OUTPUT=end.tape %run ./program | %exactly %s --check-prefix=TRACED
// TRACED: 0 0 No such file or directory
//
// RUN: %calltape replay end.tape | FileCheck %s
// CHECK: main
// CHECK: work
// CHECK: mark "before <the> \"snapshot\"\x1b"
// CHECK: counter "queue length" = 2.5
// CHECK: work
// CHECK: "a name longer than the system's fifteen bytes"
// CHECK: mark "{{x{255}[^x]}}
//
// RUN: %edges named.tape | %exactly %s --check-prefix=FIRST
// RUN: %edges end.*.1.tape | %exactly %s --check-prefix=FIRST
// RUN: test $(stat -c %%a named.tape) = 600
// FIRST: (none) -> main 1
// FIRST: main -> work 1
//
// RUN: %record ./program++ > /dev/null && %calltape replay %t.tape | FileCheck %s
//
// RUN: %plain_cc %{strict} -I%build_dir/include %s -o untraced && nm untraced | not grep calltape
// RUN: %run ./untraced | %exactly %s --check-prefix=UNTRACED
// UNTRACED: [[ERROR:[1-9][0-9]+]] [[ERROR]] Function not implemented
// RUN: echo '#include <calltape/calltape.h>' | %cc -std=c89 %{strict} -x c -fsyntax-only -
// RUN: echo '#include <calltape/calltape.h>' | %plain_cc -I%build_dir/include -std=c89 %{strict} -x c -fsyntax-only -

#include <calltape/calltape.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static volatile int sink;

static void work(void) { sink = 1; }

static void* run(void* unused) {
  char text[1000] = "";
  memset(text, 'x', sizeof text - 1);
  calltape_thread_name("a name longer than the system's fifteen bytes");
  calltape_mark(text);
  calltape_mark(NULL);
  return unused;
}

int main(void) {
  work();
  calltape_mark("before <the> \"snapshot\"\033");
  calltape_counter("queue length", 2.5);
  const int named = calltape_snapshot("named.tape");
  const int numbered = calltape_snapshot(NULL);
  printf("%d %d %s\n", named, numbered, strerror(calltape_snapshot("absent/folder.tape")));
  work();
  pthread_t thread;
  pthread_create(&thread, NULL, run, NULL);
  return pthread_join(thread, NULL);
}
