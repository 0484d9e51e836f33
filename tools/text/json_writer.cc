#include "tools/text/json_writer.h"

#include <algorithm>
#include <cmath>

#include "tools/text/safe_text.h"

namespace calltape {

void JsonWriter::begin_row() {
  writer_.StartObject();
  stream_.text.back() = '\n';
  stream_.text += '{';
}

void JsonWriter::begin_array(std::string_view name) {
  key(name);
  writer_.StartArray();
}

void JsonWriter::key(std::string_view name) { unescaped_string(name); }

void JsonWriter::value(std::string_view bytes) {
  if (is_plain_ascii(bytes) && std::ranges::none_of(bytes, [](char c) { return c == '"' || c == '\\'; })) {
    unescaped_string(bytes);
    return;
  }
  const std::string text = valid_utf8(bytes);
  writer_.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
}

void JsonWriter::value(const std::vector<std::string>& strings) {
  writer_.StartArray();
  for (const std::string& text : strings) value(text);
  writer_.EndArray();
}

void JsonWriter::value(double number) {
  if (std::isfinite(number)) {
    writer_.Double(number);
  } else {
    unescaped_string(std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
  }
}

// RapidJSON adds the separator. It would copy the text byte by byte, which is most of the work on large
// output.
void JsonWriter::unescaped_string(std::string_view text) {
  writer_.RawValue("\"", 1, rapidjson::kStringType);
  stream_.text += text;
  stream_.text += '"';
}

}  // namespace calltape
