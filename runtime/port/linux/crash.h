// Saves all stacks when a signal ends the program, and has the flight recorder write its tape.
#pragma once

#include <csignal>

namespace calltape::runtime {

constexpr bool is_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT ||
         signal == SIGTRAP || signal == SIGSYS;
}

// For each fatal signal that the program has left at its default. Under `record --crash-stacks`, only for
// faults.
void install_crash_handler();

// Gives the calling thread a stack for that handler, unless it has one, so that a stack overflow is caught
// too. Allocates `stack` if it is null.
void install_signal_stack(void*& stack);

}  // namespace calltape::runtime
