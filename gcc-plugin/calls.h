// What a call in optimised GIMPLE means for tracing.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/plan.h"
#include "instrument/selection.h"

namespace calltape::gcc_plugin {

struct CallDescription {
  uint32_t size = 1;
  std::optional<instrument::Operation> operation;  // None for a call that only takes a little time.
  std::string symbol;                              // Where a kUnknownCall goes.
  tree length = NULL_TREE;                         // The byte count of a kBulk: an argument, or the result.
};

std::optional<instrument::CalleeChoice> choose(tree callee, const instrument::Selection& selection);

// `selection` decides on a call that the early stage has not marked as chosen.
CallDescription describe_call(const gcall* call, const instrument::Selection& selection);

// These tell describe_call() about a function, since GCC mostly compiles callees first.
void note_untraced_body(tree function_decl, const instrument::FunctionModel& body);
void note_traced_body(tree function_decl, const instrument::FunctionModel& body);

// The size that stands for copying or scanning so many bytes.
uint32_t size_of_bulk(uint64_t bytes);

}  // namespace calltape::gcc_plugin
