// Command lines as lists of words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace calltape::driver {

using Words = std::vector<std::string>;

inline void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

inline Words joined(std::initializer_list<Words> lists) {
  Words words;
  for (const Words& list : lists) append(words, list);
  return words;
}

// Splits the text of a response file as GCC does: at white space, minding quotes and backslashes.
Words split_response_file(std::string_view text);

// Replaces each `@FILE` with the file's words. One that cannot be read stays, as it does for the compiler.
Words expand_response_files(const Words& words);

// Joins words for a shell or a makefile. Quotes only those that need it, so that `$(...)` can use the rest.
std::string shell_line(const Words& words);

}  // namespace calltape::driver
