// A fiber takes its stack along when another thread resumes it. Two threads take turns.
//
// RUN: %cc -pthread %s -o %t
// RUN: %record %t && %edges --any-caller fiber %t.tape | %exactly %s
// RUN: %alone %t && %edges --any-caller fiber %t.tape | %exactly %s
//
// CHECK: * -> fiber 1
// CHECK: fiber -> in_fiber 19
// CHECK: step -> in_step 19
// CHECK: worker -> in_worker 20
// CHECK: (none) -> main 1
// CHECK: fiber -> step 20
// CHECK: (none) -> worker 2

#include <pthread.h>
#include <semaphore.h>
#include <ucontext.h>

static ucontext_t fiber_context, worker_context;
static sem_t turns[2];

static void in_fiber(void) {}
static void in_step(void) {}
static void in_worker(void) {}

static void step(void) {
  swapcontext(&fiber_context, &worker_context);
  in_step();
}

static void fiber(void) {
  for (;;) {
    step();
    in_fiber();
  }
}

static void* worker(void* turn) {
  for (int i = 0; i < 10; ++i) {
    sem_wait(turn);
    swapcontext(&worker_context, &fiber_context);
    in_worker();
    sem_post(&turns[turn == &turns[0]]);
  }
  return NULL;
}

int main(void) {
  static char stack[1 << 16];
  getcontext(&fiber_context);
  fiber_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&fiber_context, fiber, 0);
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) sem_init(&turns[i], 0, i == 0);
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, worker, &turns[i]);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}
