// The early stage decides what is traced and marks it. It inserts no hooks.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/selection.h"

namespace calltape::gcc_plugin {

// Turns off what GCC does too early for the stage to prevent. Must run before the front end starts.
void adjust_compiler_options(const instrument::Selection& selection);

// Keeps GCC from replacing `kOperations.apply` with the function that it holds, which would otherwise happen
// as soon as the function `decl` leaves the front end.
void protect_table_calls(tree decl);

// Runs once on the whole unit, when every function has its control flow graph and none is optimised.
// Returns whether any function is traced.
bool run_early_stage(const instrument::Selection& selection);

}  // namespace calltape::gcc_plugin
