// A timer interrupts the hooks wherever it may, and no call is lost. This stands in for the tests that need
// x86-64's trap flag: with QEMU_SINGLESTEP, qemu delivers a signal between any two instructions.
//
// REQUIRES: emulated
// RUN: %cc %s -o %t && export QEMU_SINGLESTEP=1
// DEFINE: %{list} = %edges --any-caller on_alarm %t.tape
// RUN: (%calltape record --backlog 128K -o %t.tape -- %run %t && %{list}) | %exactly %s
// RUN: (%alone %t && %{list}) | %exactly %s
//
// CHECK: [[#ROUNDS:]] rounds, [[#SIGNALS:]] signals
// CHECK: round_trip -> by_pointer [[#ROUNDS]]
// CHECK: on_alarm -> in_handler [[#mul(SIGNALS,3)]]
// CHECK: round_trip -> last [[#ROUNDS]]
// CHECK: (none) -> main 1
// CHECK: * -> on_alarm [[#SIGNALS]]
// CHECK: main -> round_trip [[#ROUNDS]]

#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static volatile int signals, sink;

static void in_handler(void) { ++sink; }
static void by_pointer(void) { ++sink; }
static void last(void) { ++sink; }
static void (*volatile pointer)(void) = by_pointer;

static void on_alarm(int signal) {
  for (int i = 0; i < 3; ++i) in_handler();
  ++signals;
}

static void round_trip(void) {
  pointer();
  sink = getpid();
  last();
}

int main(void) {
  static const struct itimerval kSoon = {.it_value = {0, 100}};
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  signal(SIGALRM, on_alarm);
  int rounds = 0;
  // Each signal is asked for after the last, so that a slow machine gets on too.
  for (int asked = 0; signals < 1000; ++rounds) {
    if (asked == signals) {
      ++asked;
      setitimer(ITIMER_REAL, &kSoon, NULL);
    }
    round_trip();
  }
  sigprocmask(SIG_BLOCK, &alarm, NULL);
  printf("%d rounds, %d signals\n", rounds, signals);
}
