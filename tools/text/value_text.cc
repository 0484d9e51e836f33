#include "tools/text/value_text.h"

#include <fmt/core.h>

#include "tools/text/json_writer.h"
#include "tools/text/safe_text.h"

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

void write_value(JsonWriter& json, const Value& value) {
  const auto content = [&](std::string_view kind, const auto& what) {
    json.field("kind", kind);
    json.field("value", what);
  };
  json.begin_object();
  if (!value.name.empty()) json.field("name", value.name);
  json.field("type", value.type);
  switch (value.kind) {
    case Value::Kind::kSigned:
      content("signed", static_cast<int64_t>(value.bits));
      break;
    case Value::Kind::kUnsigned:
      content("unsigned", value.bits);
      break;
    case Value::Kind::kBool:
      content("bool", value.bits != 0);
      break;
    case Value::Kind::kChar:
      content("char", value.bits);
      break;
    case Value::Kind::kFloat:
      content("float", value.real);
      break;
    case Value::Kind::kPointer:
      content("pointer", value.bits);
      break;
    case Value::Kind::kText:
      content("text", std::string_view(value.text));
      json.field("cut", value.cut);
      break;
    case Value::Kind::kStruct:
      json.field("kind", "struct");
      json.begin_array("fields");
      for (const Value& field : value.fields) write_value(json, field);
      json.end_array();
      break;
    case Value::Kind::kUnavailable:
      content("unavailable", std::nullopt);
      break;
  }
  if (!value.enumerator.empty()) json.field("enumerator", value.enumerator);
  json.end_object();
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

void write_call_values(JsonWriter& json, const CallValues& values) {
  json.begin_array("arguments");
  for (const Value& argument : values.arguments) write_value(json, argument);
  json.end_array();
  if (values.variadic) json.field("variadic", true);
  if (!values.result) return;
  json.key("result");
  write_value(json, *values.result);
}

std::string quoted_text(std::string_view bytes) { return in_quotes(bytes, '"'); }

}  // namespace calltape
