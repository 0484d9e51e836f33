// The syntax of a pattern for functions. Needs no heap, so that the runtime can share it.
#pragma once

#include <algorithm>
#include <string_view>

namespace calltape::instrument {

// `NAME`, `file:PATH` or `NAME file:PATH`. A part that is not there is empty. The path ends the pattern.
struct PatternParts {
  std::string_view name;
  std::string_view path;
};

constexpr PatternParts split_pattern(std::string_view pattern) {
  constexpr std::string_view kFile = "file:";
  const size_t after_space = pattern.rfind(" file:") + 1;  // Or 0.
  std::string_view rest = pattern;
  rest.remove_prefix(after_space);
  // A C++ name can have `file::` in it.
  if (!rest.starts_with(kFile) || rest.starts_with("file::")) return {pattern, {}};
  rest.remove_prefix(kFile.size());
  return {{pattern.data(), after_space != 0 ? after_space - 1 : 0}, rest};
}

// What is wrong with a pattern, as words that can follow it in a sentence, or nothing.
constexpr std::string_view pattern_fault(std::string_view pattern) {
  if (pattern.empty()) return "is empty";
  if (std::ranges::any_of(pattern, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }))
    return "has a control character";
  if (pattern == "file:" || pattern.ends_with(" file:")) return "needs a path after 'file:'";
  if (split_pattern(pattern).path.starts_with(' ')) return "has a space after 'file:'";
  for (std::string_view rest = pattern; !rest.empty(); rest.remove_prefix(1)) {
    if (rest == "\\") return "ends with a backslash that escapes nothing";
    if (rest.starts_with('\\')) {
      rest.remove_prefix(1);
    } else if (rest.starts_with('[') && !rest.starts_with("[]")) {  // `operator[]` needs no quoting.
      const size_t end = rest.find(']');
      if (end == std::string_view::npos)
        return "has a '[' that is not closed; write '\\[' for the character itself";
      rest.remove_prefix(end);
    }
  }
  return "";
}

// Whether `fits` holds for a path, or for a tail of it that starts after a slash.
template <typename Fits>
constexpr bool any_tail_of(std::string_view path, Fits fits) {
  for (; !path.empty(); path.remove_prefix(std::min(path.find('/'), path.size() - 1) + 1)) {
    if (fits(path)) return true;
  }
  return false;
}

}  // namespace calltape::instrument
