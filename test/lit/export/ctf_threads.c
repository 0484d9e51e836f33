// babeltrace2 opens all streams at once, so threads that follow each other share one.
//
// REQUIRES: once
// RUN: %cc -pthread %s -o %t && %record %t && ulimit -n 64 && %calltape export -o %t.ctf %t.tape
// RUN: babeltrace2 %t.ctf | grep 'name = "worker"' | grep -o 'vtid = [0-9]*' | sort -u | count 300

#include <pthread.h>

static void* worker(void* unused) { return unused; }

int main(void) {
  for (int i = 0; i < 300; ++i) {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
  }
}
