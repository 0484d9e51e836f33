// A coroutine's calls are its own, whoever resumes it, and the resumer's calls are not.
//
// The promise's members are traced where they are not inlined, so only some calls are listed.
// RUN: %cxx -std=c++20 %s -o %t
// RUN: %record %t && %edges %t.tape | grep -E -e '-> in_' -e '^(lost|problem)' | %exactly %s
//
// CHECK: count{{.*}} -> in_coroutine 10
// CHECK: main -> in_main 5
// CHECK: resume_deeper -> in_resumer 5

#include <coroutine>

struct Task {
  struct Promise {
    Task get_return_object() { return {std::coroutine_handle<Promise>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  using promise_type = Promise;

  std::coroutine_handle<> handle;
};

static void in_coroutine() {}
static void in_main() {}
static void in_resumer() {}

static Task count() {
  for (;;) {
    in_coroutine();
    co_await std::suspend_always();
  }
}

static void resume_deeper(Task task) {
  task.handle.resume();
  in_resumer();
}

int main() {
  const Task task = count();
  for (int i = 0; i < 5; ++i) {
    task.handle.resume();
    in_main();
    resume_deeper(task);
  }
  task.handle.destroy();
}
