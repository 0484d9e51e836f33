// Threads and signal handlers run through hooks of every kind while those are switched, from inside and from
// outside. The program's results stay right, and no call gets a false caller.
//
// RUN: %cc %s -o %t -pthread
// RUN: %record %t && %edges --any-caller on_alarm %t.tape | %python %S/Inputs/true_edges.py
// RUN: %alone %t "for step in 1 2 3 4 5 6; do %calltape off \$PPID; %calltape on \$PPID; done" > /dev/null
// RUN: %edges --any-caller on_alarm %t.tape | %python %S/Inputs/true_edges.py

#include <calltape/calltape.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static atomic_int done;
static volatile int sink;

static void on_alarm(int signal) { sink = signal; }

static long left_leaf(long value) { return value + 1; }
static long right_leaf(long value) { return value + 2; }
static long (*volatile pointer)(long) = right_leaf;

static long left(long value) { return left_leaf(value) + (getppid() < 0); }

static long right(long value) {
  for (int i = 0; i < 300; ++i) sink = i;
  return pointer(value) + 1;
}

static void* run(void* unused) {
  for (long value = 0; !done; ++value) {
    if (left(value) + right(value) != 2 * value + 4) abort();
  }
  return unused;
}

int main(int argc, char** argv) {
  signal(SIGALRM, on_alarm);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, run, NULL);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  if (argc > 1 && system(argv[1]) != 0) return 1;
  for (int step = 0; argc == 1 && step < 600; ++step) {
    calltape_stop();
    if (step % 3 == 0) usleep(20);
    if (calltape_start() != 0) return 1;
    if (step % 2 == 0) usleep(20);
  }
  done = 1;
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
}
