#include "tools/driver/words.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace calltape::driver {
namespace {

// A file that names itself is left for the compiler to complain about.
constexpr int kMaxResponseDepth = 8;

void expand_into(Words& result, const Words& words, int depth) {
  for (const std::string& word : words) {
    // Reading a pipe would take its words away from the compiler.
    std::error_code error;
    if (!word.starts_with('@') || depth == kMaxResponseDepth ||
        !std::filesystem::is_regular_file(word.substr(1), error)) {
      result.push_back(word);
      continue;
    }
    std::ostringstream text;
    text << std::ifstream(word.substr(1)).rdbuf();
    expand_into(result, split_response_file(text.str()), depth + 1);
  }
}

}  // namespace

Words split_response_file(std::string_view text) {
  Words words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && absl::ascii_isspace(c)) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else {
      words.back() += c;
    }
  }
  return words;
}

Words expand_response_files(const Words& words) {
  Words result;
  expand_into(result, words, 0);
  return result;
}

std::string shell_line(const Words& words) {
  return absl::StrJoin(words, " ", [](std::string* line, const std::string& word) {
    // Wildcards stay bare: no file is named like a whole flag, so the shell leaves them alone.
    const bool plain = word.find_first_of(" \t\n'\"\\`$&|;<>(){}#") == std::string::npos;
    *line += plain ? word : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
  });
}

}  // namespace calltape::driver
