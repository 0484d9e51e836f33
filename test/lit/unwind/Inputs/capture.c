// Linked into a test program, writes to standard output what test/unwind/print_stacks.cc unwinds.
//
// A fault or SIGABRT saves the thread and ends the program. SIGTRAP and SIGPROF save it and go on.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

static int captures;
// A program that leaves its stack for another sets this to an address on the first.
void* volatile first_stack;
// If a program sets this, it is called after each capture.
void (*volatile after_capture)(void);

static struct {
  uintptr_t begin, end;
} regions[512];
static int region_count;

static void put(const char* kind, uintptr_t address, const void* bytes, size_t size) {
  char line[64];
  const int length = snprintf(line, sizeof line, "%s %lx %zx\n", kind, (unsigned long)address, size);
  if (write(1, line, length) != length || write(1, bytes, size) != (ssize_t)size) _exit(1);
}

static void put_mappings(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[1024];
  for (region_count = 0; region_count < 512 && fgets(line, sizeof line, maps); ++region_count) {
    char* rest;
    regions[region_count].begin = strtoul(line, &rest, 16);
    regions[region_count].end = strtoul(rest + 1, &rest, 16);
    if (rest[3] == 'x') put("mapping", 0, line, strlen(line));
  }
  fclose(maps);
}

static void put_stack(uintptr_t from) {
  enum { kMost = 1 << 16 };
  for (int index = 0; index < region_count; ++index) {
    if (from < regions[index].begin || from >= regions[index].end) continue;
    const size_t size = regions[index].end - from;
    put("memory", from, (void*)from, size < kMost ? size : kMost);
  }
}

static void capture(int number, siginfo_t* info, void* context) {
  (void)info;
  const mcontext_t* saved = &((ucontext_t*)context)->uc_mcontext;
  if (captures++ == 0) put_mappings();
#if defined(__x86_64__)
  put_stack(saved->gregs[REG_RSP]);
  put("registers", 62, saved, sizeof *saved);
#elif defined(__arm__)
  put_stack(saved->arm_sp);
  put("registers", 40, saved, sizeof *saved);
#else
  put_stack(saved->sp);
  put("registers", 183, saved, 280);
#endif
  if (first_stack) put_stack((uintptr_t)first_stack - 4096);
  put("end", 0, "", 0);
  if (after_capture) after_capture();
  if (number != SIGTRAP && number != SIGPROF) _exit(0);
}

__attribute__((constructor)) static void install(void) {
  const struct sigaction action = {.sa_sigaction = capture, .sa_flags = SA_SIGINFO | SA_RESTART};
  const int numbers[] = {SIGSEGV, SIGILL, SIGABRT, SIGTRAP, SIGPROF};
  for (size_t index = 0; index < sizeof numbers / sizeof *numbers; ++index)
    sigaction(numbers[index], &action, NULL);
}
