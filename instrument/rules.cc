#include "instrument/rules.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

namespace calltape::instrument {
namespace {

// Editors' spellings of nothing, a line's end and a space.
constexpr auto kSpellings = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"\xEF\xBB\xBF", ""}, {"\r\n", "\n"}, {"\r", "\n"}, {"\t", " "}, {"\xC2\xA0", " "}});

// A # within a word belongs to it, as in `{lambda()#1}`.
std::string without_comment(const std::string& line) { return line.substr(0, (" " + line).find(" #")); }

// Patterns need quotes in a shell, and people keep the habit.
std::string without_quotes(const std::string& value) {
  const bool quoted =
      value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of(' ') + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

}  // namespace

std::string plainly_spelled(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto* found =
        std::ranges::find_if(kSpellings, [&](const auto& pair) { return text.starts_with(pair.first); });
    plain += found != kSpellings.end() ? found->second : text.substr(0, 1);
    text.remove_prefix(found != kSpellings.end() ? found->first.size() : 1);
  }
  return plain;
}

Rules split_rules(std::string_view text) {
  Rules rules;
  std::istringstream lines(plainly_spelled(text));
  for (std::string line; std::getline(lines, line);) {
    const std::string rule = trimmed(without_comment(line));
    const std::string key = rule.substr(0, rule.find(' '));
    rules.push_back({key, without_quotes(trimmed(rule.substr(key.size())))});
  }
  return rules;
}

}  // namespace calltape::instrument
