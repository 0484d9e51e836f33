// Keeps overloads and template instantiations apart without printing all of their names.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace calltape {

// Takes demangled names that share `short_name`. Returns for each the short name with only those template
// arguments, parameters and qualifiers that set it apart: `Queue<int>::push`, `scale(double)`. Results are
// equal exactly where the full names are.
std::vector<std::string> tell_apart(std::string_view short_name,
                                    std::span<const std::string_view> full_names);

}  // namespace calltape
