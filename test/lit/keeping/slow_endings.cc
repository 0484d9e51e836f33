// However a call ends, --slow finds it, once, and its enter event is in the tape.
//
// RUN: %cc -shared -fPIC %S/Inputs/plugin.c -o %t.so
// RUN: %cxx %s -o %t -pthread
// RUN: not %calltape record -o %t.tape --slow 'slow_*>10ms' --worst 20 -- %t %t.so 2>&1 | %exactly %s --check-prefix=SAID
// RUN: %summary %t.tape | grep -e slow_ -e ending -e damaged | %exactly %s
//
// SAID: calltape: --slow 'slow_*>10ms': 11 of 11 calls took longer, up to {{.*}}; kept all
//
// CHECK: slow slow_fiber {{[0-9][0-9]+}}
// CHECK: slow slow_hang {{[0-9][0-9]+}}
// CHECK: slow slow_in_child {{[0-9][0-9]+}}
// CHECK: slow slow_in_library {{[0-9][0-9]+}}
// CHECK: slow slow_jump {{[0-9][0-9]+}}
// CHECK: slow slow_loop {{[0-9][0-9]+}}
// CHECK: slow slow_recursion {{[0-9][0-9]+}}
// CHECK: slow slow_tail_traced {{[0-9][0-9]+}}
// CHECK: slow slow_tail_untraced {{[0-9][0-9]+}}
// CHECK: slow slow_thread_exit {{[0-9][0-9]+}}
// CHECK: slow slow_throw {{[0-9][0-9]+}}
// CHECK: calls slow_fiber 1
// CHECK: calls slow_hang 1
// CHECK: calls slow_in_child 1
// CHECK: calls slow_in_library 1
// CHECK: calls slow_jump 1
// CHECK: calls slow_loop 1
// CHECK: calls slow_recursion 4
// CHECK: calls slow_tail_traced 1
// CHECK: calls slow_tail_untraced 1
// CHECK: calls slow_thread_exit 1
// CHECK: calls slow_throw 1
// CHECK: ending SIGKILL
// CHECK: ending exited

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>

namespace {
constexpr int kNap = 20000;
volatile int sink;
std::jmp_buf jump;
ucontext_t scheduler;
ucontext_t fiber;
std::array<char, 1 << 16> fiber_stack;
}  // namespace

extern "C" {

void quick() { sink = 1; }
void filler() {
  for (int i = 0; i < 20000; ++i) quick();
}
void nap() {
  usleep(kNap);
  sink = 2;
}

void slow_tail_traced() { nap(); }
void slow_tail_untraced() { usleep(kNap); }
void slow_throw() {
  nap();
  throw 1;
}
void slow_jump() {
  nap();
  std::longjmp(jump, 1);
}
void slow_recursion(int depth) {
  if (depth != 0) slow_recursion(depth - 1);
  usleep(kNap / 4);
  sink = depth;
}
// No event and no stamp comes between its start and the end of its loop. Each step takes several cycles.
void slow_loop(unsigned steps) {
  unsigned value = sink;
  for (unsigned i = 0; i < steps; ++i) value = (value * value + i) ^ value >> 3;
  sink = static_cast<int>(value);
}
void slow_fiber() {
  swapcontext(&fiber, &scheduler);
  sink = 3;
}
void slow_in_child() { usleep(kNap); }
void* slow_thread_exit(void* /*unused*/) {
  nap();
  pthread_exit(nullptr);
}
void slow_hang() {
  while (true) pause();
}
void* hang(void* started) {
  *static_cast<volatile bool*>(started) = true;
  slow_hang();
  return nullptr;
}
}

int main(int /*argc*/, char** argv) {
  filler();
  slow_tail_traced();
  filler();
  slow_tail_untraced();
  filler();
  try {
    slow_throw();
  } catch (int) {
    filler();
  }
  if (setjmp(jump) == 0) slow_jump();
  filler();
  slow_recursion(3);
  filler();
  slow_loop(20'000'000 + sink);
  filler();

  getcontext(&fiber);
  fiber.uc_stack = {fiber_stack.data(), 0, fiber_stack.size()};
  fiber.uc_link = &scheduler;
  makecontext(&fiber, slow_fiber, 0);
  swapcontext(&scheduler, &fiber);
  nap();
  swapcontext(&scheduler, &fiber);
  filler();

  reinterpret_cast<int (*)()>(dlsym(dlopen(argv[1], RTLD_NOW), "slow_in_library"))();
  if (fork() == 0) {
    filler();
    slow_in_child();
    return 0;
  }
  wait(nullptr);

  pthread_t thread;
  pthread_create(&thread, nullptr, slow_thread_exit, nullptr);
  pthread_join(thread, nullptr);
  volatile bool started = false;
  pthread_create(&thread, nullptr, hang, const_cast<bool*>(&started));
  while (!started) nap();
  usleep(5 * kNap);
  raise(SIGKILL);
}
