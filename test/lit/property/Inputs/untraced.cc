#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>

#include "harness.h"

namespace {

constexpr int kRounds = 3000;

std::map<std::pair<int, int>, long> edges;
std::minstd_rand generator;
std::array<Fiber, 4> fibers;
Fiber* current = fibers.data();
void (*fiber_root)();

struct Pending {
  Function* function;
  int caller;
  int fuel;
} pending;

void on_signal(int /*signal*/) { call_back(pending.function, pending.caller, pending.fuel); }

void run_for_ever() {
  while (true) fiber_root();
}

[[gnu::noinline]] void call_from_deeper(Function* function, int caller, int fuel) {
  std::array<volatile char, 512> padding;
  padding[0] = 0;
  function(caller, fuel, true);
  padding[1] = 0;
}

}  // namespace

void count_call(int caller, int callee) { ++edges[{caller, callee}]; }
unsigned next_random(unsigned limit) { return generator() / 16 % limit; }
void do_nothing() { asm volatile(""); }
void throw_from_library() { throw 1; }
void on_next_signal(Function* function, int caller, int fuel) { pending = {function, caller, fuel}; }
Fiber* current_fiber() { return current; }

void call_back(Function* function, int caller, int fuel) {
  function(caller, fuel, true);
  do_nothing();
}

void call_back_and_catch(Function* first, Function* second, int caller, int fuel) {
  jmp_buf* const target = current->jump_target;
  try {
    first(caller, fuel, true);
  } catch (int) {
    current->jump_target = target;
  }
  call_from_deeper(second, caller, 0);
}

Fiber* pick_fiber() {
  return current = &fibers[(current - fibers.data() + 1 + next_random(fibers.size() - 1)) % fibers.size()];
}

void run_fibers(void (*root)()) {
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGUSR1, &action, nullptr);
  fiber_root = root;
  for (Fiber& fiber : fibers) {
    constexpr size_t kStackBytes = 1 << 20;
    getcontext(&fiber.context);
    fiber.context.uc_stack = {malloc(kStackBytes), 0, kStackBytes};
    makecontext(&fiber.context, run_for_ever, 0);
  }
  for (int round = 0; round < kRounds; ++round) root();
  for (const auto& [edge, count] : edges) printf("%d %d %ld\n", edge.first, edge.second, count);
}
