// A child that is forked while another thread changes the runtime's tables can still look up new targets.
//
// REQUIRES: once
// RUN: %python -c 'for i in range(2000): print(f"void f{i}(void) {{}}")' > %t.c
// RUN: %calltape cc %compiler -shared -fPIC %t.c -o %t.so
// RUN: %cc -pthread %s -o %t && %alone %t %t.so

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kCodeBytes = 4096, kReturn = 0xc3 };

static volatile int done;

static void* load_and_unload(void* path) {
  while (!done) {
    void* library = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(library, "f0"))();
    dlclose(library);
  }
  return NULL;
}

static void call_new_targets(void) {
  // A child that spins with its signals blocked is killed at this limit.
  setrlimit(RLIMIT_CPU, &(struct rlimit){2, 2});
  char* code = mmap(NULL, kCodeBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(code, kReturn, kCodeBytes);
  for (int offset = 0; offset < kCodeBytes; offset += 16) ((void (*)(void))(code + offset))();
  execl("/bin/true", "true", NULL);
}

int main(int argc, char** argv) {
  pthread_t thread;
  pthread_create(&thread, NULL, load_and_unload, argv[1]);
  int status = 0;
  for (int i = 0; i < 300 && status == 0; ++i) {
    if (fork() == 0) call_new_targets();
    wait(&status);
  }
  done = 1;
  pthread_join(thread, NULL);
  return status != 0;
}
