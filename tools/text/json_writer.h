// Writes JSON that is valid whatever bytes its strings hold.
#pragma once

#include <rapidjson/writer.h>

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace calltape {

// Appends to a string, which its owner may write out and empty between any two calls.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : stream_{out}, writer_(stream_) {}

  void begin_object() { writer_.StartObject(); }
  // An object in an array, on a line of its own, so that line tools work on the output.
  void begin_row();
  void end_object() { writer_.EndObject(); }
  void begin_array() { writer_.StartArray(); }
  void begin_array(std::string_view name);
  void end_array() { writer_.EndArray(); }

  // `name` must need no escaping.
  void key(std::string_view name);
  void value(std::string_view bytes);
  void value(const std::vector<std::string>& strings);
  void value(std::nullopt_t /*null*/) { writer_.Null(); }
  void value(double number);  // JSON has no numbers for "nan", "inf" and "-inf", so they are strings.
  template <std::integral Integer>
  void value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      writer_.Bool(number);
    } else if constexpr (std::signed_integral<Integer>) {
      writer_.Int64(number);
    } else {
      writer_.Uint64(number);
    }
  }
  template <typename Value>
  void value(const std::optional<Value>& maybe) {
    maybe ? value(*maybe) : value(std::nullopt);
  }

  template <typename Value>
  void field(std::string_view name, const Value& content) {
    key(name);
    value(content);
  }

 private:
  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's stream concept sets these names.
  struct Stream {
    using Ch = char;
    void Put(char c) { text += c; }
    void Flush() {}
    std::string& text;
  };
  // NOLINTEND(readability-identifier-naming)

  void unescaped_string(std::string_view text);

  Stream stream_;
  rapidjson::Writer<Stream> writer_;
};

// Writes the array `key`, with an object for each item. `write_fields` fills that in.
template <typename Items, typename WriteFields>
void write_rows(JsonWriter& json, std::string_view key, const Items& items, WriteFields write_fields) {
  json.begin_array(key);
  for (const auto& item : items) {
    json.begin_row();
    write_fields(item);
    json.end_object();
  }
  json.end_array();
}

// The keys that `write_fields` adds to an object, as text with a comma before each.
std::string json_fields(std::invocable<JsonWriter&> auto write_fields) {
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  write_fields(json);
  return text.replace(0, 1, text.size() > 1 ? "," : "");
}

}  // namespace calltape
