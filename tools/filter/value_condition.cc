#include "tools/filter/value_condition.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "tools/text/value_text.h"

namespace calltape {
namespace {

constexpr auto kRelations = std::to_array<std::string_view>({"=", "==", "!=", "<", "<=", ">", ">="});

std::string trimmed(std::string_view text) {
  std::string copy(text);
  absl::StripAsciiWhitespace(&copy);
  return copy;
}

bool is_quoted(std::string_view text) {
  return text.size() >= 2 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'');
}

std::string unquoted(const std::string& text) {
  return is_quoted(text) ? text.substr(1, text.size() - 2) : text;
}

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return absl::ascii_isalnum(c) || c >= 0x80 ||
           std::string_view("_$.[]#").find(static_cast<char>(c)) != std::string_view::npos;
  });
}

// Takes `part` off the front of a path, if it is a whole step.
bool take_step(std::string_view& path, std::string_view part) {
  if (!path.starts_with(part)) return false;
  const std::string_view rest = path.substr(part.size());
  if (!rest.empty() && rest.front() != '.' && rest.front() != '[') return false;
  path = rest.substr(rest.starts_with('.') ? 1 : 0);
  return true;
}

const Value* find_field(const Value& value, std::string_view path) {
  if (path.empty()) return &value;
  for (size_t index = 0; index < value.fields.size(); ++index) {
    const Value& field = value.fields[index];
    if (take_step(path, field.name.empty() ? fmt::format("[{}]", index) : field.name))
      return find_field(field, path);
  }
  return nullptr;
}

std::optional<long double> integer_of(const Value& value) {
  switch (value.kind) {
    case Value::Kind::kSigned:
      return static_cast<int64_t>(value.bits);
    case Value::Kind::kUnsigned:
    case Value::Kind::kBool:
    case Value::Kind::kChar:
    case Value::Kind::kPointer:
      return value.bits;
    default:
      return std::nullopt;
  }
}

}  // namespace

ValueCondition::ValueCondition(std::string_view text) : text_(text) {
  const auto refuse = [&](std::string_view why) {
    return std::runtime_error(fmt::format("'{}' {}", text, why));
  };
  const size_t from = std::min(text.find_first_of("=!<>"), text.size());
  const size_t to = std::min(text.find_first_not_of("=!<>", from), text.size());
  const std::string_view relation = text.substr(from, to - from);
  name_ = trimmed(text.substr(0, from));
  const std::string operand = trimmed(text.substr(to));
  if (std::ranges::count(kRelations, relation) == 0 || !is_name(name_) || operand.empty()) {
    throw refuse("is not a name, one of = != < <= > >=, and a value, as in 'id=7', 'key=al*' or 'return<0'");
  }
  if_less_ = relation.front() == '<' || relation == "!=";
  if_greater_ = relation.front() == '>' || relation == "!=";
  if_equal_ = relation.back() == '=' && relation != "!=";
  pattern_ = unquoted(operand);
  char* end = nullptr;
  const long double number = std::strtold(operand.c_str(), &end);
  if (*end == '\0' && !std::isnan(number)) number_ = number;
  real_ = std::strtod(operand.c_str(), nullptr);
  if (if_less_ != if_greater_ && !number_) throw refuse(fmt::format("needs a number after {}", relation));
}

const Value* ValueCondition::find(const CallValues& values) const {
  std::string_view path = name_;
  if (take_step(path, "return")) return values.result ? find_field(*values.result, path) : nullptr;
  for (size_t index = 0; index < values.arguments.size(); ++index) {
    const Value& argument = values.arguments[index];
    if (take_step(path, argument.name.empty() ? fmt::format("arg{}", index + 1) : argument.name))
      return find_field(argument, path);
  }
  return nullptr;
}

// Goes by the text that views show. Nothing if that is cut short and the rest would decide.
std::optional<bool> ValueCondition::matches(const Value& value) const {
  const std::string shown =
      unquoted(value.kind == Value::Kind::kText ? quoted_text(value.text) : value_text(value));
  const bool same = shown == pattern_ || fnmatch(pattern_.c_str(), shown.c_str(), FNM_NOESCAPE) == 0;
  if (!value.cut) return same;
  if (same && pattern_.ends_with('*')) return true;
  const std::string_view fixed = std::string_view(pattern_).substr(0, pattern_.find_first_of("*?["));
  const bool may_go_on =
      fixed.starts_with(shown) ? pattern_ != shown : fixed != pattern_ && shown.starts_with(fixed);
  return may_go_on ? std::nullopt : std::optional(false);
}

bool ValueCondition::passes(const CallValues& values) const {
  const Value* value = find(values);
  if (value == nullptr || value->kind == Value::Kind::kUnavailable) return false;
  const std::optional<long double> integer = integer_of(*value);
  if (number_ && (integer || value->kind == Value::Kind::kFloat)) {
    const std::partial_ordering order = integer ? *integer <=> *number_ : value->real <=> real_;
    if (order == std::partial_ordering::unordered) return if_less_ && if_greater_;
    return std::is_lt(order) ? if_less_ : std::is_gt(order) ? if_greater_ : if_equal_;
  }
  return if_less_ == if_greater_ && matches(*value) == if_equal_;
}

}  // namespace calltape
