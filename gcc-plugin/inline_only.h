// Finds the functions that compile or link only when they are inlined.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/abi.h"

namespace calltape::gcc_plugin {

using InlineOnlyFunctions = std::unordered_map<cgraph_node*, abi::InlineReason>;

InlineOnlyFunctions find_inline_only_functions();

}  // namespace calltape::gcc_plugin
