// A number is written as `123 `, a string as its length and its bytes, and a list as its length and its
// items.
#include "instrument/signature.h"

#include <charconv>

namespace calltape::instrument {
namespace {

constexpr int kDeepestField = 16;

class Encoder {
 public:
  void number(uint64_t value) { text_ += std::to_string(value) + ' '; }

  void string(const std::string& value) {
    number(value.size());
    text_ += value;
  }

  void layouts(const std::vector<ValueLayout>& values) {
    number(values.size());
    for (const ValueLayout& value : values) {
      number(static_cast<uint64_t>(value.kind));
      string(value.name);
      string(value.type);
      number(value.bit_offset);
      number(value.bits);
      number(value.enumerators.size());
      for (const ValueLayout::Enumerator& enumerator : value.enumerators) {
        string(enumerator.name);
        number(enumerator.value);
      }
      layouts(value.fields);
      number(static_cast<uint64_t>(value.text));
      number(value.by_reference ? 1 : 0);
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// After the first fault all numbers read as 0, which ends every list.
class Decoder {
 public:
  explicit Decoder(std::string_view text) : rest_(text) {}

  uint64_t number(uint64_t most) {
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    sound_ = sound_ && error == std::errc() && end != rest_.end() && *end == ' ' && value <= most;
    rest_ = sound_ ? std::string_view(end + 1, rest_.end()) : std::string_view();
    return sound_ ? value : 0;
  }

  std::string string() {
    const size_t size = number(SIZE_MAX);
    std::string value(rest_.substr(0, size));
    rest_.remove_prefix(value.size());
    sound_ = sound_ && value.size() == size;
    return value;
  }

  std::vector<ValueLayout> layouts(int depth) {
    std::vector<ValueLayout> values;
    for (size_t left = number(depth < kDeepestField ? SIZE_MAX : 0); left != 0 && sound_; --left) {
      ValueLayout& value = values.emplace_back();
      value.kind = static_cast<ValueLayout::Kind>(number(static_cast<uint64_t>(ValueLayout::Kind::kStruct)));
      value.name = string();
      value.type = string();
      value.bit_offset = number(UINT32_MAX);
      value.bits = number(UINT32_MAX);
      for (size_t enumerators = number(SIZE_MAX); enumerators != 0 && sound_; --enumerators)
        value.enumerators.push_back({string(), number(UINT64_MAX)});
      value.fields = layouts(depth + 1);
      value.text = static_cast<abi::Capture>(number(static_cast<uint64_t>(abi::Capture::kLibcxxString)));
      value.by_reference = number(1) != 0;
    }
    return values;
  }

  [[nodiscard]] bool is_done() const { return sound_ && rest_.empty(); }

 private:
  std::string_view rest_;
  bool sound_ = true;
};

}  // namespace

std::string encode(const Signature& signature) {
  Encoder encoder;
  encoder.layouts(signature.arguments);
  encoder.layouts(signature.result ? std::vector{*signature.result} : std::vector<ValueLayout>());
  encoder.number(signature.variadic ? 1 : 0);
  return encoder.text();
}

std::optional<Signature> decode_signature(std::string_view text) {
  Decoder decoder(text);
  Signature signature;
  signature.arguments = decoder.layouts(0);
  if (std::vector<ValueLayout> results = decoder.layouts(0); !results.empty())
    signature.result = std::move(results.front());
  signature.variadic = decoder.number(1) != 0;
  return decoder.is_done() ? std::optional(std::move(signature)) : std::nullopt;
}

}  // namespace calltape::instrument
