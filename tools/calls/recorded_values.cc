#include "tools/calls/recorded_values.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <ranges>
#include <span>

#include "runtime/core/word.h"

namespace calltape {
namespace {

using abi::Capture;
using instrument::ValueLayout;
using runtime::Reading;

// Far more than the hooks of any function record.
constexpr size_t kMostPieces = 4096;

double widened(float number) {
  std::array<char, 32> digits{};
  double wide = number;
  std::from_chars(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr,
                  wide);
  return wide;
}

bool is_char_array(const ValueLayout& layout) {
  return !layout.fields.empty() && std::ranges::all_of(layout.fields, [](const ValueLayout& field) {
    return field.kind == ValueLayout::Kind::kChar && field.bits == 8 && field.name.empty();
  });
}

// One argument or result as it would lie in memory, as far as it is known.
class Image {
 public:
  Image(std::span<const ValuePiece> pieces, uint32_t index) : pieces_(pieces), index_(index) {
    for (const ValuePiece& piece : pieces | std::views::reverse) {
      if (piece.index() != index) continue;
      if (piece.capture == Capture::kWord) {
        put(piece.offset(), std::bit_cast<std::array<char, sizeof piece.data>>(piece.data));
      } else if (piece.capture == Capture::kBytes) {
        put(piece.offset(), bytes_of(piece));
        is_null_ = runtime::reading_of(piece.data) == Reading::kNull;
      }
    }
  }

  void decode(const ValueLayout& layout, Value& value) const {
    value.name = layout.name;
    value.type = layout.type;
    value.enumerator = {};
    value.bits = 0;
    value.real = 0;
    value.text.clear();
    value.cut = false;
    if (is_null_) {
      value.kind = Value::Kind::kPointer;
    } else if (layout.kind == ValueLayout::Kind::kText) {
      value.kind = decode_text(layout, value);
    } else if (layout.kind != ValueLayout::Kind::kStruct) {
      value.kind = decode_number(layout, value);
    } else {
      value.kind = is_char_array(layout) ? decode_char_array(layout, value) : decode_struct(layout, value);
    }
    if (value.kind != Value::Kind::kStruct) value.fields.clear();
  }

 private:
  static std::span<const char> bytes_of(const ValuePiece& piece) {
    return std::span(piece.bytes).first(runtime::bytes_read(piece.data));
  }

  void put(uint32_t offset, std::span<const char> bytes) {
    for (size_t at = offset; at < std::min(offset + bytes.size(), bytes_.size()); ++at) {
      bytes_[at] = bytes[at - offset];
      known_ |= uint64_t{1} << at;
    }
  }

  [[nodiscard]] std::optional<uint64_t> bits_at(uint64_t offset, uint32_t count) const {
    if (count == 0 || count > 64 || offset + count > 8 * bytes_.size()) return std::nullopt;
    uint64_t bits = 0;
    for (uint64_t at = offset / 8; 8 * at < offset + count; ++at) {
      if ((known_ >> at & 1) == 0) return std::nullopt;
      bits |= 8 * at < offset ? bytes_[at] >> (offset - 8 * at) : uint64_t{bytes_[at]} << (8 * at - offset);
    }
    return bits & ~uint64_t{0} >> (64 - count);
  }

  Value::Kind decode_number(const ValueLayout& layout, Value& value) const {
    const std::optional<uint64_t> bits = bits_at(layout.bit_offset, layout.bits);
    if (!bits) return Value::Kind::kUnavailable;
    const auto named = std::ranges::find(layout.enumerators, *bits, &ValueLayout::Enumerator::value);
    if (named != layout.enumerators.end()) value.enumerator = named->name;
    value.bits = *bits;
    switch (layout.kind) {
      case ValueLayout::Kind::kSigned:
        value.bits = static_cast<int64_t>(*bits << (64 - layout.bits)) >> (64 - layout.bits);
        return Value::Kind::kSigned;
      case ValueLayout::Kind::kUnsigned:
        return Value::Kind::kUnsigned;
      case ValueLayout::Kind::kBool:
        value.bits &= 1;
        return Value::Kind::kBool;
      case ValueLayout::Kind::kChar:
        return Value::Kind::kChar;
      case ValueLayout::Kind::kPointer:
        return Value::Kind::kPointer;
      case ValueLayout::Kind::kFloat:
        if (layout.bits != 32 && layout.bits != 64) return Value::Kind::kUnavailable;
        value.real = layout.bits == 64 ? std::bit_cast<double>(*bits)
                                       : widened(std::bit_cast<float>(static_cast<uint32_t>(*bits)));
        return Value::Kind::kFloat;
      default:
        return Value::Kind::kUnavailable;
    }
  }

  Value::Kind decode_text(const ValueLayout& layout, Value& value) const {
    const auto piece = std::ranges::find_if(pieces_, [&](const ValuePiece& candidate) {
      return candidate.index() == index_ && 8 * candidate.offset() == layout.bit_offset &&
             candidate.capture >= Capture::kCString;
    });
    if (piece == pieces_.end()) return Value::Kind::kUnavailable;
    const Reading reading = runtime::reading_of(piece->data);
    if (reading == Reading::kNull) return Value::Kind::kPointer;
    if (reading == Reading::kUnreadable) {
      const std::optional<uint64_t> address = bits_at(layout.bit_offset, layout.bits != 0 ? layout.bits : 64);
      value.bits = address.value_or(0);
      return address && piece->capture == Capture::kCString ? Value::Kind::kPointer
                                                            : Value::Kind::kUnavailable;
    }
    value.text.assign(piece->bytes.data(), bytes_of(*piece).size());
    value.cut = reading == Reading::kCut;
    return Value::Kind::kText;
  }

  // What follows the first NUL may never have been written.
  Value::Kind decode_char_array(const ValueLayout& layout, Value& value) const {
    for (const ValueLayout& element : layout.fields) {
      const std::optional<uint64_t> byte = bits_at(element.bit_offset, element.bits);
      value.cut = !byte;
      if (byte.value_or(0) == 0) break;
      value.text += static_cast<char>(*byte);
    }
    return value.cut && value.text.empty() ? Value::Kind::kUnavailable : Value::Kind::kText;
  }

  Value::Kind decode_struct(const ValueLayout& layout, Value& value) const {
    value.fields.resize(layout.fields.size());
    bool any_known = layout.fields.empty();
    for (size_t field = 0; field < layout.fields.size(); ++field) {
      decode(layout.fields[field], value.fields[field]);
      any_known |= value.fields[field].kind != Value::Kind::kUnavailable;
    }
    return any_known ? Value::Kind::kStruct : Value::Kind::kUnavailable;
  }

  std::span<const ValuePiece> pieces_;
  uint32_t index_;
  std::array<uint8_t, abi::kMostValueBytes> bytes_{};
  uint64_t known_ = 0;    // A bit for each byte.
  bool is_null_ = false;  // It was passed by a null reference.
};

void add_names(const std::string& name, const ValueLayout& layout, std::vector<std::string>& names) {
  names.push_back(name);
  if (is_char_array(layout)) return;
  for (size_t index = 0; index < layout.fields.size(); ++index) {
    const ValueLayout& field = layout.fields[index];
    add_names(name + (field.name.empty() ? '[' + std::to_string(index) + ']' : '.' + field.name), field,
              names);
  }
}

}  // namespace

void RecordedValues::add(const ValuePiece& piece) {
  if (pieces.size() < kMostPieces) pieces.push_back(piece);
}

void RecordedValues::decode(CallValues& values) const {
  values.variadic = signature->variadic;
  values.arguments.resize(signature->arguments.size());
  for (uint32_t index = 0; index < values.arguments.size(); ++index)
    Image(pieces, index).decode(signature->arguments[index], values.arguments[index]);
  if (!signature->result) {
    values.result.reset();
    return;
  }
  Image(pieces, abi::kResultIndex)
      .decode(*signature->result, values.result ? *values.result : values.result.emplace());
}

std::shared_ptr<RecordedValues> RecordedValues::fork() const {
  auto copy = std::make_shared<RecordedValues>(*this);
  std::erase_if(copy->pieces, [](const ValuePiece& piece) { return piece.is_result(); });
  copy->entered_call.reset();
  return copy;
}

std::vector<std::string> value_names(const instrument::Signature& signature) {
  std::vector<std::string> names;
  for (size_t index = 0; index < signature.arguments.size(); ++index) {
    const ValueLayout& argument = signature.arguments[index];
    add_names(argument.name.empty() ? "arg" + std::to_string(index + 1) : argument.name, argument, names);
  }
  if (signature.result) add_names("return", *signature.result, names);
  return names;
}

}  // namespace calltape
