// One tape holds the programs that exec, vfork and posix_spawn start. An exec that fails ends nothing.
//
// RUN: %cc %s -o %t
// RUN: %record %t && %edges --endings %t.tape | %exactly %s
//
// CHECK: main -> after_failure 1
// CHECK: (none) -> main 4
// CHECK: main -> replace 3
// CHECK: main -> started 3
// CHECK: ending exec in replace <- main
// CHECK-COUNT-3: ending exited 0

#define _GNU_SOURCE
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static void after_failure(void) {}
static void started(void) {}

static int replace(const char* path, char** arguments) { return execv(path, arguments) + 1; }

int main(int argc, char** argv) {
  if (argc > 1) {
    started();
    return 0;
  }
  char* arguments[] = {argv[0], "again", NULL};
  replace("/", arguments);
  after_failure();
  if (vfork() == 0) _exit(replace(argv[0], arguments));  // NOLINT(bugprone-unsafe-functions)
  pid_t child = 0;
  posix_spawn(&child, argv[0], NULL, NULL, arguments, environ);
  while (wait(NULL) > 0) continue;
  return replace(argv[0], arguments) + 1;
}
