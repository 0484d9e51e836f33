// Inlining leaves no relocation, but debug information tells of it.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace calltape::driver {

// Pairs of linkage names: a function of a relocatable object, and one that was inlined into it.
std::set<std::pair<std::string, std::string>> inlined_calls(std::string_view object);

}  // namespace calltape::driver
