// What GCC cuts out of a function has a readable name, follows the function's rules, and adds nothing to its
// count.
//
// DEFINE: %{run} = -std=c++20 -fopenmp -fchecking=2 %s -o %t && %trace %t
// RUN: %cxx %{run} | FileCheck %s
// RUN: %cxx -O0 %{run} | FileCheck %s
// RUN: %cxx -flto %{run} | FileCheck %s
// RUN: %calltape cc --skip count_up --skip parallel %cxx_compiler %opt %{run} \
// RUN:   | FileCheck %s --check-prefix=SKIPPED --implicit-check-not='calls {{count_up|parallel}}'
// SKIPPED: calls step{{.*}} 5

#include <coroutine>

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

static void step() {}

// CHECK-DAG: calls count_up{{(\(int\))?}} 1 {{.*}}parts.cc:[[@LINE+3]]
// CHECK-DAG: edge count_up{{.*}}.resume{{.*}} -> step{{.*}} 3
// CHECK-DAG: calls count_up{{.*}}.destroy{{.*}} 1 {{.*}}parts.cc
static Task count_up(int steps) {
  for (int i = 0; i < steps; ++i) {
    step();
    co_await std::suspend_always();
  }
}

// CHECK-DAG: calls parallel{{(\(\))?}} 1 {{.*}}parts.cc:[[@LINE+2]]
// CHECK-DAG: calls parallel{{.*}}._omp_fn.0{{.*}} 2 {{.*}}parts.cc
static void parallel() {
#pragma omp parallel num_threads(2)
  step();
}

int main() {
  const Task task = count_up(3);
  while (!task.handle.done()) task.handle.resume();
  task.handle.destroy();
  parallel();
}
