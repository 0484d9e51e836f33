// Writing the tape never saves a program from a signal that would have ended it.
//
// REQUIRES: once
// RUN: %cc -pthread %s -o %t && ulimit -c 0
// RUN: %alone %t suspended; test $? = 143
// RUN: %alone %t exit-meanwhile; test $? = 139

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int* volatile nowhere;

static void leaf(void) {}

static void* crash(void* unused) {
  for (int i = 0; i < 1000000; ++i) leaf();
  *nowhere = 1;
  return NULL;
}

int main(int argc, char** argv) {
  if (strcmp(argv[1], "suspended") == 0) {
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    raise(SIGTERM);
    sigsuspend(&none);
    return 0;
  }
  // Exits once the other thread has begun to write the tape.
  const char* tape = getenv("CALLTAPE_OUTPUT");
  unlink(tape);
  pthread_t thread;
  pthread_create(&thread, NULL, crash, NULL);
  while (access(tape, F_OK) != 0) usleep(100);
}
