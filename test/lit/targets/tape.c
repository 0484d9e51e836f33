// The tape of another processor has true times, names and signals, and every command reads it.
//
// REQUIRES: emulated
// RUN: %cc %s -o %t && ulimit -c 0
// DEFINE: %{check} = %python %S/Inputs/true_time.py %calltape %t.tape < %t.out && %edges --endings %t.tape | %exactly %s
// RUN: not --crash %alone %t > %t.out && %{check}
// RUN: not %calltape record --ring 1M -o %t.tape -- %run %t > %t.out && %{check}
// RUN: not %record %t > %t.out && %{check}
//
// CHECK: main -> getppid 2
// CHECK: (none) -> main 1
// CHECK: main -> nap 1
// CHECK: ending SIGUSR1 in main
//
// RUN: %calltape info %t.tape | FileCheck %s --check-prefix=%processor
// aarch64: for aarch64 (64-bit, little-endian)
// arm: for ARM (32-bit, little-endian)
// hppa: for hppa (32-bit, big-endian)
// sparc64: for sparc64 (64-bit, big-endian)
//
// RUN: %calltape report --stack %t.tape | FileCheck %s --check-prefix=STACK
// STACK: {{[1-9][0-9][0-9]?}} bytes, 2 calls deep
// RUN: %calltape explain %t.tape nap | grep nap
// RUN: %calltape diff %t.tape %t.tape
// RUN: for format in chrome folded callgrind dot; do %calltape export --format $format -o %t.export %t.tape && grep -q nap %t.export || exit; done
//
// The recorder judges the program's times by its own clock.
// RUN: not %calltape record --slow 'nap>40ms' -o %t.tape -- %run %t 2>&1 | grep '1 of 1 call'
// RUN: not %calltape record --slow 'nap>30s' -o %t.tape -- %run %t 2>&1 | not grep '1 of 1 call'
//
// Only the program itself can switch or take a snapshot.
// RUN: not --crash %alone %t "%calltape snapshot \$PPID -o %t.live; %calltape off \$PPID" 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED-COUNT-2: runs under an emulator or is for another processor
//
// The program's own header, with the type of a core file.
// RUN: head -c 16 %t > %t.core && printf %if hppa || sparc64 %{'\0\4'%} %else %{'\4\0'%} >> %t.core
// RUN: tail -c +19 %t >> %t.core && not %calltape snapshot %t.core 2>&1 | grep 'another kind of processor'

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pid_t (*volatile untraced)(void) = getppid;

static int nap(void) { return usleep(50000) != 0; }

int main(int argc, char** argv) {
  struct timespec before, after;
  untraced();
  untraced();
  clock_gettime(CLOCK_MONOTONIC, &before);
  if (nap()) return 1;
  clock_gettime(CLOCK_MONOTONIC, &after);
  printf("%lld\n", (after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec - before.tv_nsec);
  fflush(stdout);
  if (argc > 1 && system(argv[1]) == 0) return 1;
  raise(SIGUSR1);
}
