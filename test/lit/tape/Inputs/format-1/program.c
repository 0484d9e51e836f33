// The program whose tapes lie beside it.
#include <calltape/calltape.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;
static jmp_buf top;

static void leaf(void) { ++sink; }
static void (*volatile pointer)(void) = leaf;

static int scale(const char* name, int number) { return name[0] * number; }

static void spin(int laps) {
  while (laps-- != 0) ++sink;
}

static void jump(void) { longjmp(top, 1); }

static void* worker(void* argument) {
  unsigned number = 1;
  for (int call = 0; call < 200; ++call) sink = scale("worker", (int)((number *= 1664525) >> 16));
  return argument;
}

int main(int argc, char** argv) {
  for (int call = 0; call < (argc > 1 ? 10 : 10000); ++call) pointer();
  spin(5000000);
  calltape_mark("half way");
  sink = scale("main", 2);
  if (setjmp(top) == 0) jump();
  if (argc > 1) abort();
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) leaf();
  wait(NULL);
  return 0;
}
