// Runs its argument as a shell command, from deep in a call, or else crashes there.
#include <calltape/calltape.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile int sink;
static pid_t (*volatile untraced_target)(void) = getppid;

static void step(void) { sink = 1; }

static int innermost(const char* command) {
  if (strcmp(command, "crash") == 0) abort();
  if (strcmp(command, "api") == 0) return calltape_snapshot(NULL) + calltape_snapshot(NULL);
  return system(command) != 0;
}

int main(int argc, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  for (int i = 0; i < 20000; ++i) step();
  untraced_target();
  sink = innermost(argv[argc - 1]);
  return sink;
}
