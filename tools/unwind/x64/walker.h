// Finds the frame of x86-64 code that has no unwind table, by walking its instructions to the return.
//
// A path that reaches a return shows how the function undoes its frame. Where none does, as after a call that
// does not return, the walk backs up along the jumps that led there, until it can go forward another way or
// has reached the function's start. Paths are tried in the order of their doubts: calls that may not return,
// and indirect jumps.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/unwind/rule.h"
#include "tools/unwind/x64/code_map.h"

namespace calltape::unwind::x64 {

// `pc` is a return address unless the frame was `interrupted`. `function` is where it begins, or 0 if no
// symbol says. The rule is a guess.
std::optional<Rule> walk_instructions(CodeMap& code, uint64_t pc, bool interrupted, uint64_t function = 0);

}  // namespace calltape::unwind::x64
