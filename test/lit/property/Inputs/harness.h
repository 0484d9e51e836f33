// What the generated programs share. Nothing here is traced.
#pragma once

#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

struct Fiber {
  ucontext_t context;
  jmp_buf* jump_target;
};

// `caller` is the number of the nearest traced function. `fuel` bounds the depth. `from_outside` says that
// untraced code called this function, or the start of its chain of tail calls.
using Function = void(int caller, int fuel, bool from_outside);

inline constexpr int kNoCaller = -1;

extern "C" {
void count_call(int caller, int callee);
unsigned next_random(unsigned limit);
void do_nothing();
void call_back(Function* function, int caller, int fuel);
// Calls the first and catches what it throws, then calls the second from deeper down with no fuel.
void call_back_and_catch(Function* first, Function* second, int caller, int fuel);
void throw_from_library();
// Prepares for a SIGUSR1, whose handler calls the function.
void on_next_signal(Function* function, int caller, int fuel);
Fiber* current_fiber();
// Makes another fiber the current one, and returns it.
Fiber* pick_fiber();
// Calls `root` many times on each of a few fibers, then prints `CALLER CALLEE COUNT` for each edge.
void run_fibers(void (*root)());
}
