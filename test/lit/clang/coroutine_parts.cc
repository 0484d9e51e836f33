// Resuming a coroutine is no call of it: each part has a name of its own.
//
// RUN: %cxx -std=c++20 %s -o %t && %trace %t | FileCheck %s
// RUN: %cxx -std=c++20 -O0 %s -o %t && %trace %t | FileCheck %s --implicit-check-not=await_suspend_wrapper
// RUN: %cxx -std=c++20 -flto=thin %s -o %t && %trace %t | FileCheck %s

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

static void work() {}

static Task worker() {
  for (int i = 0; i < 3; ++i) {
    work();
    co_await std::suspend_always{};
  }
}

int main() {
  const Task task = worker();
  while (!task.handle.done()) task.handle.resume();
  task.handle.destroy();
}

// CHECK-DAG: calls {{worker(\(\))?}} 1
// CHECK-DAG: calls worker{{.*}}.resume{{]?}} 4
// CHECK-DAG: calls worker{{.*}}.destroy{{]?}} 1
// CHECK-DAG: edge worker{{.*}}.resume{{]?}} -> {{work(\(\))?}} 3
