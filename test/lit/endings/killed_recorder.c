// When the recorder is killed, the program goes on far beyond its ring, and no shared memory is left behind.
//
// REQUIRES: once
// RUN: %cc %s -o %t
// The pipe ends when the program does.
// RUN: (%calltape record --backlog 128K -o %t.tape -- %run %t; echo "status $?") | sort > %t.log
// RUN: %exactly %s < %t.log
// RUN: %edges %t.tape | FileCheck %s --check-prefix=TAPE
//
// CHECK: finished, with 0 segments that would outlive it
// CHECK: status 137
//
// TAPE: problem {{.*}} is cut short

#include <signal.h>
#include <stdio.h>
#include <sys/shm.h>
#include <unistd.h>

static void work(void) {}

// A segment that is marked with SHM_DEST goes when its last user does.
static int lasting_segments(pid_t recorder) {
  FILE* list = fopen("/proc/sysvipc/shm", "r");
  char line[512];
  int count = 0;
  while (list && fgets(line, sizeof line, list)) {
    unsigned mode = 0;
    pid_t creator = 0;
    if (sscanf(line, "%*d %*d %o %*u %d", &mode, &creator) != 2) continue;
    count += (creator == recorder || creator == getpid()) && !(mode & SHM_DEST);
  }
  return count;
}

int main(void) {
  const pid_t recorder = getppid();
  for (int i = 0; i < 100000; ++i) work();
  kill(recorder, SIGKILL);
  for (int i = 0; i < 2000000; ++i) work();
  printf("finished, with %d segments that would outlive it\n", lasting_segments(recorder));
}
