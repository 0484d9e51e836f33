// Neither a clean exit nor SIGKILL leaves shared memory that the recorder or the program made.
//
// REQUIRES: once
// RUN: %cc %s -o %t
// DEFINE: %{check} = awk 'NR == FNR { ours[$1]; next } $5 in ours { print; exit 1 }' %t.pids /proc/sysvipc/shm
// RUN: %record %t > %t.pids && %{check}
// RUN: %record %t kill > %t.pids; test $? = 137 && %{check}
// RUN: ls /dev/shm | not grep -i calltape

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void work(void) {}

int main(int argc, char** argv) {
  dprintf(STDOUT_FILENO, "%d\n%d\n", getpid(), getppid());
  for (int i = 0; i < 100000; ++i) work();
  if (argc > 1) raise(SIGKILL);
}
