// Suggestions for a pattern that matches no function.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

// A few short names that contain the pattern's text or are a slip of the finger away from it, best first.
std::vector<std::string> near_names(std::string_view pattern, std::span<const Function> functions);

}  // namespace calltape
