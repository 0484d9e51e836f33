// The hooks that record arguments and results.
//
// The early stage takes a function's arguments apart into markers, which the optimiser must give the right
// values whatever it does to the function. Results are read late, since a hook would undo a tail call.
#pragma once

#include "gcc-plugin/gcc.h"
#include "gcc-plugin/hooks.h"
#include "instrument/signature.h"

namespace calltape::gcc_plugin {

// Puts the markers at the start of the body.
void mark_arguments(cgraph_node* node, const instrument::Signature& signature);

bool is_value_marker(const gimple* statement);

// Turns the markers of the current function into hooks.
void lower_value_markers(HookBuilder& hooks);

// These append nothing if the function or the operation has no signature.
void record_result(gimple_seq& statements, HookBuilder& hooks, const instrument::FunctionModel& function,
                   const greturn* exit);
void record_callee_arguments(gimple_seq& statements, HookBuilder& hooks,
                             const instrument::Operation& operation, const gcall* call);
void record_callee_result(gimple_seq& statements, HookBuilder& hooks, const instrument::Operation& operation,
                          gcall* call);

}  // namespace calltape::gcc_plugin
