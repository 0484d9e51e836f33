// Loads a script into Duktape, and prints what its function `round` returns for each round. With -DTHREADS=N,
// N threads each do all of that in a heap of their own, and the first one prints.
#include <duktape.h>
#include <pthread.h>

#include "script_file.h"

#ifndef THREADS
#define THREADS 1
#endif

struct Job {
  const char* script;
  int rounds;
  int prints;
  int failed;
};

static void* run_job(void* argument) {
  struct Job* job = argument;
  duk_context* context = duk_create_heap_default();
  job->failed = duk_peval_string(context, job->script);
  for (int round = 1; round <= job->rounds && !job->failed; ++round) {
    duk_pop(context);
    duk_get_global_string(context, "round");
    duk_push_int(context, round);
    job->failed = duk_pcall(context, 1);
    if (!job->failed && job->prints) puts(duk_safe_to_string(context, -1));
  }
  if (job->failed) fprintf(stderr, "%s\n", duk_safe_to_string(context, -1));
  duk_destroy_heap(context);
  return NULL;
}

int main(int argc, char** argv) {
  char* script = read_script(argc, argv);
  struct Job jobs[THREADS];
  pthread_t threads[THREADS];
  for (int index = 0; index < THREADS; ++index)
    jobs[index] = (struct Job){script, atoi(argv[2]), index == 0, 0};
  for (int index = 1; index < THREADS; ++index) pthread_create(&threads[index], NULL, run_job, &jobs[index]);
  run_job(&jobs[0]);
  for (int index = 1; index < THREADS; ++index) pthread_join(threads[index], NULL);
  free(script);
  return jobs[0].failed;
}
