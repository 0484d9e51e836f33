// --calls records calls into untraced code as calls of their own, as often as the source makes them.
// DEFINE: %{calls} = %calltape cc --calls malloc --calls free --calls printf --calls memcpy --calls read \
// DEFINE:   --calls memcmp --calls copysign --calls open --calls usleep --calls 'pthread_mutex_*' --values read
// RUN: %{calls} %plain_cc -Werror %if gcc %{-fchecking=2%} -c %s -o %t.o
// The link needs no rules.
// RUN: %cc %t.o -o %t && %trace %t | FileCheck %s --check-prefixes=CHECK,COPY --implicit-check-not=strlen
// RUN: %calltape replay %t.tape | FileCheck %s --check-prefix=VALUES
// RUN: %calltape report --json %t.tape | %python -c 'import json, sys; \
// RUN:   assert [f["total_ns"] >= 19e6 for f in json.load(sys.stdin)["functions"] if f["name"] == "usleep"] == [True]'
// RUN: %if optimized %{ %{calls} %plain_cc -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64 %s -o %t %}
// RUN: %if optimized %{ %trace %t | FileCheck %s %}
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// CHECK: edge churn -> free 10{{$}}
// CHECK: edge churn -> malloc 10{{$}}
void churn(void) {
  for (int i = 0; i < 10; ++i) free(malloc(16));
}

// The compilers have forms of their own for both of these, and the program is linked without -lm.
// CHECK: edge compare -> memcmp 1{{$}}
int compare(const char* text, size_t size, double sign) {
  return memcmp(text, "other", size) == 0 && __builtin_copysign(2, sign) > 0;
}

// COPY: edge copy -> memcpy 1{{$}}
int copy(const char* text) {
  int word;
  memcpy(&word, text, sizeof word);
  return word + (int)strlen(text);
}

// CHECK: edge greet -> printf 1{{$}}
void greet(void) { printf("hello\n"); }

// CHECK: edge load -> open 1{{$}}
// CHECK: edge load -> read 1{{$}}
// VALUES: read(fd=[[#]], buf=0x{{[0-9a-f]+}}, nbytes=5) = 5
long load(size_t size) {
  char bytes[8];
  return read(open("/dev/zero", O_RDONLY), bytes, size);
}

// CHECK: edge lock -> pthread_mutex_lock 1{{$}}
// VALUES: pthread_mutex_lock(mutex=[[LOCK:0x[0-9a-f]+]]) = 0
// VALUES: pthread_mutex_trylock(mutex=[[LOCK]]) = 16
// VALUES: pthread_mutex_unlock(mutex=[[LOCK]]) = 0
void lock(pthread_mutex_t* mutex) {
  pthread_mutex_lock(mutex);
  pthread_mutex_trylock(mutex);  // NOLINT(bugprone-unused-return-value): it is recorded all the same.
  pthread_mutex_unlock(mutex);
}

// CHECK: edge nap -> usleep 1{{$}}
int nap(void) { return usleep(20000); }

int main(int argc, char** argv) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  churn();
  if (compare(argv[0], argc + 1, argc)) return 1;
  copy(argv[0]);
  greet();
  load(argc + 4);
  lock(&mutex);
  return nap();
}
