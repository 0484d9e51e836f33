// A traced program has the descriptors, threads, signal mask and ignored signals of an untraced one.
//
// REQUIRES: once
// RUN: %plain_cc %s -o %t.plain && %cc %s -o %t
// DEFINE: %{odd} = env --ignore-signal=INT,CHLD,PIPE --block-signal=USR1,CHLD
// RUN: %t.plain > %t.expected
// RUN: %record %t | diff %t.expected -
// RUN: %alone %t | diff %t.expected -
// RUN: %{odd} %t.plain > %t.expected 7< /dev/null <&-
// RUN: %{odd} %record %t 7< /dev/null <&- | diff %t.expected -
// RUN: %{odd} %alone %t 7< /dev/null <&- | diff %t.expected -

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static void work(void) {}

int main(void) {
  for (int i = 0; i < 20000; ++i) work();
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) >= 0) printf("descriptor %d\n", descriptor);
  }
  FILE* status = fopen("/proc/self/status", "r");
  char line[256];
  while (fgets(line, sizeof line, status)) {
    if (strstr(line, "SigBlk") || strstr(line, "SigIgn") || strstr(line, "Threads")) fputs(line, stdout);
  }
}
