// Has a thread in each state, and then crashes, takes a snapshot, or runs a command.
#define _GNU_SOURCE
#include <calltape/calltape.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int tids[3];
static atomic_int busy_is_ready;
static volatile int sink;

// Any interruption would make this call fail.
static void wait_for_ever(int which) {
  struct epoll_event event;
  const int descriptor = epoll_create1(0);
  tids[which] = gettid();
  epoll_wait(descriptor, &event, 1, -1);
  _exit(77);
}

static void* blocks_signals(void* unused) {
  calltape_thread_name("blocks_signals");
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  wait_for_ever(0);
  return unused;
}

// Even those that the C library keeps for itself.
static void* unreachable(void* unused) {
  calltape_thread_name("unreachable");
  const uint64_t all = -1;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
  wait_for_ever(1);
  return unused;
}

static void step(void) { ++sink; }

static void spin(void) {
  for (busy_is_ready = 1; busy_is_ready;) step();
}

static void* busy(void* unused) {
  calltape_thread_name("busy");
  spin();
  return unused;
}

static void* ends(void* unused) { return unused; }

static void await_sleep(int which) {
  for (char state = 0; state != 'S'; usleep(1000)) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tids[which]);
    FILE* file = fopen(path, "r");
    if (file == NULL) continue;
    if (fscanf(file, "%*d %*s %c", &state) != 1) state = 0;
    fclose(file);
  }
}

static int act(const char* how) {
  if (strcmp(how, "abort") == 0) abort();
  sink = strcmp(how, "api") == 0 ? calltape_snapshot(getenv("SNAPSHOT")) : system(how);
  return sink;
}

int main(int argc, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  calltape_thread_name("main");
  pthread_t thread;
  pthread_create(&thread, NULL, ends, NULL);
  pthread_join(thread, NULL);
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &child, NULL);
  pthread_create(&thread, NULL, blocks_signals, NULL);
  await_sleep(0);
  pthread_create(&thread, NULL, unreachable, NULL);
  await_sleep(1);
  pthread_create(&thread, NULL, busy, NULL);
  while (!busy_is_ready) usleep(1000);
  return act(argv[argc - 1]) != 0;
}
