// Serves 50 requests; `slow` makes one slow, and `die` kills it at the end. -DSECOND is a later version.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#ifdef SECOND
void validate(void) {}
#define CHECK validate
#define TEXT write_json
#else
void trim(void) {}
#define CHECK trim
#define TEXT write_text
#endif

static volatile int sink;

void reload(void) { usleep(400000); }
void lookup(int stale) {
  if (stale) reload();
  ++sink;
}

void write_raw(void) { ++sink; }
void write_text(void) { ++sink; }
void write_json(void) { ++sink; }
void (*writers[])(void) = {write_raw, TEXT};

void bottom(void) { ++sink; }
void descend(int levels) {
  volatile char buffer[10000];
  buffer[levels] = 1;
  levels > 1 ? descend(levels - 1) : bottom();
  sink += buffer[levels];
}

int handle(int id, int slow) {
  lookup(slow);
  if (id >= 40) CHECK();
  writers[id % 2]();
  return id + 1;
}

int main(int argc, char** argv) {
  for (int id = 0; id < 50; ++id) handle(id, argc > 1 && strcmp(argv[1], "slow") == 0 && id == 30);
  descend(5);
  if (argc > 1 && strcmp(argv[1], "die") == 0) kill(getpid(), SIGKILL);
  return 0;
}
