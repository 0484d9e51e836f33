// Saves all stacks when a signal ends the program, and has the flight recorder write its tape.
#pragma once

namespace calltape::runtime {

// For each fatal signal that the program has left at its default. Under `record`, only for faults.
void install_crash_handler();

// Gives the calling thread a stack for that handler, unless it has one, so that a stack overflow is caught
// too. Allocates `stack` if it is null.
void install_signal_stack(void*& stack);

// Under `record`, traced code that asks about its signals must see them as they would be untraced. So the
// handler and the thread's stack for it are taken away before such a call, until the thread's next event.
void hide_crash_handler();
void restore_hidden_crash_handler(void*& stack);

}  // namespace calltape::runtime
