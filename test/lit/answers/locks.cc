// The holder of a lock is named through std::mutex and std::shared_mutex, and a thread that waits for a
// condition with the same mutex is not.
// RUN: %calltape cc --calls 'pthread_mutex_*' --calls 'pthread_rwlock_*' --values handle \
// RUN:   %cxx_compiler -std=c++17 %opt %s -o %t -pthread
// RUN: %record %t
// RUN: %calltape explain %t.tape handle --top 1 | FileCheck %s
// CHECK:      handle(id=20) = 21 took
// CHECK:      pthread_mutex_lock: slower
// CHECK-NEXT: It waited {{.*}} in pthread_mutex_lock for the lock at 0x{{.*}}, held for
// CHECK-NEXT: by thread {{[0-9]+}} "flusher" in flush <- run_flusher; mostly in usleep
// CHECK-NOT:  in idle
//
// RUN: %calltape explain %t.tape update --top 1 --hide scan --json | %python %S/../views/Inputs/query.py \
// RUN:   '[(h["thread_name"], h["stack"][0], h["shared"]) for h in calls[0]["locks"][0]["holders"]]' \
// RUN:   | FileCheck %s --check-prefix=READER
// READER: [('flusher', 'scan', True)]
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <thread>

std::mutex mutex;
std::shared_mutex table_mutex;
std::condition_variable finished;
bool done = false;
std::atomic<int> phase;

void await_phase(int wanted) {
  while (phase < wanted) std::this_thread::yield();
}

int handle(int id) {
  const std::lock_guard lock(mutex);
  return id + 1;
}

void update() { const std::unique_lock lock(table_mutex); }

void idle() {
  std::unique_lock lock(mutex);
  phase = 1;
  finished.wait(lock, [] { return done; });
}

void flush() {
  const std::lock_guard lock(mutex);
  phase = 3;
  usleep(400000);
}

void scan() {
  const std::shared_lock lock(table_mutex);
  phase = 5;
  usleep(400000);
}

void run_flusher() {
  await_phase(2);
  flush();
  await_phase(4);
  scan();
  phase = 6;
}

int main() {
  std::thread idler(idle);
  pthread_setname_np(pthread_self(), "flusher");  // The new thread inherits it.
  std::thread flusher(run_flusher);
  pthread_setname_np(pthread_self(), "main");
  await_phase(1);
  for (int id = 0; id < 20; ++id) handle(id);
  phase = 2;
  await_phase(3);
  handle(20);
  phase = 4;
  await_phase(5);
  update();
  {
    const std::lock_guard lock(mutex);
    done = true;
  }
  finished.notify_all();
  idler.join();
  flusher.join();
}
