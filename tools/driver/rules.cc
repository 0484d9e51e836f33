#include "tools/driver/rules.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "instrument/selection.h"

namespace calltape::driver {
namespace {

constexpr const char* kByteOrderMark = "\xEF\xBB\xBF";
constexpr const char* kNoBreakSpace = "\xC2\xA0";

// A # within a word belongs to it, as in `{lambda()#1}`.
std::string without_comment(const std::string& line) { return line.substr(0, (" " + line).find(" #")); }

// Patterns need quotes in a shell, and people keep the habit.
std::string without_quotes(const std::string& value) {
  const bool quoted =
      value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

std::string trimmed(std::string text) {
  absl::StripAsciiWhitespace(&text);
  return text;
}

}  // namespace

Rule checked_rule(std::string_view key, std::string_view value, std::string_view origin) {
  if (const auto problem = instrument::Selection().set(key, value)) {
    throw std::runtime_error(fmt::format("{}: {}", origin, *problem));
  }
  return {std::string(key), std::string(value)};
}

Rules parse_rules(std::string_view text, std::string_view file_name) {
  if (text.find('\0') != std::string_view::npos) {
    throw std::runtime_error(fmt::format("{}: not UTF-8 text; save the rules as UTF-8", file_name));
  }
  const std::string plain = absl::StrReplaceAll(
      std::string(text),
      {{kByteOrderMark, ""}, {"\r\n", "\n"}, {"\r", "\n"}, {"\t", " "}, {kNoBreakSpace, " "}});

  Rules rules;
  int number = 0;
  for (const auto line : absl::StrSplit(plain, '\n')) {
    ++number;
    const std::string rule = trimmed(without_comment(std::string(line)));
    if (rule.empty()) continue;
    const std::string key = rule.substr(0, rule.find(' '));
    const std::string value = without_quotes(trimmed(rule.substr(key.size())));
    const std::string origin = fmt::format("{}:{}", file_name, number);
    // No name starts so, and taking it for a pattern would match nothing in silence.
    if (value.starts_with('=')) {
      throw std::runtime_error(fmt::format("{}: write a rule as '{} VALUE', without '='", origin, key));
    }
    rules.push_back(checked_rule(key, value, origin));
  }
  return rules;
}

Rules read_rules(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    throw std::system_error(file ? EISDIR : errno, std::generic_category(),
                            "cannot read the rules file " + path);
  }
  std::ostringstream text;
  text << file.rdbuf();
  return parse_rules(text.str(), path);
}

}  // namespace calltape::driver
