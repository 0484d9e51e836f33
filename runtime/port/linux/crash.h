// Has the flight recorder write its tape when a signal ends the program.
#pragma once

namespace calltape::runtime {

// For each fatal signal that the program has left at its default.
void install_crash_handler();

// Gives the calling thread a stack for that handler, unless it has one, so that a stack overflow is caught
// too. Allocates `stack` if it is null.
void install_signal_stack(void*& stack);

}  // namespace calltape::runtime
