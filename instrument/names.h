// Function names as people read and type them. The plugins and the views match patterns the same way.
#pragma once

#include <string>
#include <string_view>

namespace calltape::instrument {

// The full C++ name with its parameters. A C name, or one that cannot be demangled, comes back unchanged.
std::string demangle(std::string_view linkage_name);

// A demangled name without return type, template arguments, ABI tags and parameters: `net::Queue::push`.
// Anonymous namespaces go too, a lambda reads `{lambda#1}`, and a part of a function `parse.resume`.
std::string short_name(std::string_view demangled);

// Whether a shell-style pattern selects a function. `file:PATTERN` is tried on the source file's path and on
// each tail of it that starts after a slash; any other pattern on the full and on the short name.
bool matches(std::string_view pattern, std::string_view demangled, std::string_view file);

}  // namespace calltape::instrument
