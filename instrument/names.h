// Function names as people read and type them. The plugins and the views match patterns the same way.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace calltape::instrument {

// The full C++ name with its parameters. A C name, or one that cannot be demangled, comes back unchanged.
std::string demangle(std::string_view linkage_name);

// A demangled name without return type, template arguments, ABI tags and parameters: `net::Queue::push`.
// Anonymous namespaces go too, a lambda reads `{lambda#1}`, and a part of a function `parse.resume`.
std::string short_name(std::string_view demangled);

// The name that people write for a function of the C library that its headers call by another: `read` for
// `__read_chk`, `open` for `open64`. Any other name comes back unchanged.
std::string plain_name(std::string_view name);

// Whether a shell-style pattern selects a function. `file:PATTERN` is tried on the source file's path and on
// each tail of it that starts after a slash; any other pattern on the full and on the short name. With
// `NAME file:PATTERN`, both must match.
bool matches(std::string_view pattern, std::string_view demangled, std::string_view file);

// What is wrong with a pattern, if anything. The text names the pattern.
std::optional<std::string> pattern_problem(std::string_view pattern);

}  // namespace calltape::instrument
