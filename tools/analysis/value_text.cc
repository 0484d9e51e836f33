#include "tools/analysis/value_text.h"

#include <fmt/core.h>

#include "tools/analysis/safe_text.h"

namespace calltape {
namespace {

std::string in_quotes(std::string_view bytes, char quote) {
  constexpr std::string_view kSpecial = "\n\r\t";
  constexpr std::string_view kLetters = "nrt";
  std::string text(1, quote);
  for (const char byte : bytes) {
    const size_t special = kSpecial.find(byte);
    if (special != std::string_view::npos || byte == quote || byte == '\\') text += '\\';
    text += special != std::string_view::npos ? kLetters[special] : byte;
  }
  return printable(text += quote);
}

std::string list_text(const std::vector<Value>& values) {
  std::string text;
  for (const Value& value : values) {
    if (!text.empty()) text += ", ";
    text += named_value_text(value);
  }
  return text;
}

}  // namespace

std::string value_text(const Value& value) {
  if (!value.enumerator.empty()) return printable(value.enumerator);
  switch (value.kind) {
    case Value::Kind::kSigned:
      return std::to_string(static_cast<int64_t>(value.bits));
    case Value::Kind::kUnsigned:
      return std::to_string(value.bits);
    case Value::Kind::kBool:
      return value.bits != 0 ? "true" : "false";
    case Value::Kind::kChar:
      if (value.bits > UINT8_MAX) return fmt::format("U+{:04X}", value.bits);
      return in_quotes(std::string(1, static_cast<char>(value.bits)), '\'');
    case Value::Kind::kFloat:
      return fmt::format("{}", value.real);
    case Value::Kind::kPointer:
      return value.bits == 0 ? "NULL" : fmt::format("{:#x}", value.bits);
    case Value::Kind::kText:
      return quoted_text(value.text) + (value.cut ? "..." : "");
    case Value::Kind::kStruct:
      return '{' + list_text(value.fields) + '}';
    case Value::Kind::kUnavailable:
      break;
  }
  return "?";
}

std::string named_value_text(const Value& value) {
  return value.name.empty() ? value_text(value) : printable(value.name) + '=' + value_text(value);
}

std::string call_values_text(const CallValues& values) {
  std::string text = '(' + list_text(values.arguments);
  if (values.variadic) text += values.arguments.empty() ? "..." : ", ...";
  text += ')';
  if (values.result) text += " = " + value_text(*values.result);
  return text;
}

std::string quoted_text(std::string_view bytes) { return in_quotes(bytes, '"'); }

}  // namespace calltape
