#include "instrument/values.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace calltape::instrument {
namespace {

using abi::Capture;
using Base = PieceOperand::Base;
using Kind = ValueLayout::Kind;

constexpr uint32_t kWordBits = 32;
// What libstdc++ keeps inside a string.
constexpr uint32_t kShortStringBits = 128;
constexpr int kDeepestStruct = 8;

// GCC's spellings, and Clang's of pointers, with the ones to use.
constexpr auto kSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"long long unsigned int", "unsigned long long"},
    {"long unsigned int", "unsigned long"},
    {"short unsigned int", "unsigned short"},
    {"long int", "long"},
    {"short int", "short"},
    {"_Bool", "bool"},
    {" *", "*"},
    {" &", "&"},
});

// Calls `visit` on a layout and on all its fields, however deep.
template <typename Layout, typename Visit>
void for_each_part(Layout& layout, const Visit& visit) {
  visit(layout);
  for (Layout& field : layout.fields) for_each_part(field, visit);
}

int depth(const ValueLayout& layout) {
  int deepest = 0;
  for (const ValueLayout& field : layout.fields) deepest = std::max(deepest, 1 + depth(field));
  return deepest;
}

ValueLayout shifted(ValueLayout layout, uint64_t bits) {
  for_each_part(layout, [bits](ValueLayout& part) { part.bit_offset += bits; });
  return layout;
}

ValueLayout without_fields(ValueLayout record, Kind kind, Capture text = Capture::kCString) {
  record.kind = kind;
  record.text = text;
  record.fields.clear();
  return record;
}

bool is_c_string(const ValueLayout& layout) {
  return layout.kind == Kind::kText && layout.text == Capture::kCString;
}

Piece text_piece(const Target& target, const ValueLayout& whole, const ValueLayout& text, uint32_t index) {
  const uint32_t pointer_bytes = target.processor->pointer_bits / 8;
  const PieceOperand object{Base::kBytes, text.bit_offset / 8, text.bits / 8};
  const uint32_t offset = object.stored_offset(target, whole.bits / 8);
  const uint32_t place = abi::value_place(index, object.offset);
  if (whole.by_reference) return {text.text, place, {Base::kBytes, 0, pointer_bytes, offset}};
  const auto field = [&](uint32_t number) {
    PieceOperand pointer{Base::kBytes, number * pointer_bytes, pointer_bytes};
    pointer.offset = object.offset + pointer.stored_offset(target, object.size);
    return pointer;
  };
  const PieceOperand first = field(0);
  const PieceOperand second = field(1);
  switch (text.text) {
    case Capture::kPointerThenSize:
      return {Capture::kSizedText, place, first, second};
    case Capture::kSizeThenPointer:
      return {Capture::kSizedText, place, second, first};
    case Capture::kLibcxxString:
      return {text.text, place, {.base = Base::kAddress, .addend = offset}};
    default:
      return {text.text, place, first};
  }
}

}  // namespace

ValueLayout scalar_layout(Kind kind, uint64_t bits) {
  const bool fits = kind == Kind::kFloat ? bits == 32 || bits == 64 : bits <= 64;
  ValueLayout layout;
  layout.kind = fits ? kind : Kind::kOpaque;
  layout.bits = std::min<uint64_t>(bits, UINT32_MAX);
  return layout;
}

ValueLayout narrowed(ValueLayout scalar, uint32_t bits) {
  scalar.bits = std::min(scalar.bits, bits);
  for (ValueLayout::Enumerator& enumerator : scalar.enumerators) {
    if (scalar.bits < 64) enumerator.value &= (uint64_t{1} << scalar.bits) - 1;
  }
  return scalar;
}

ValueLayout array_layout(const ValueLayout& element, uint64_t bits) {
  ValueLayout array = scalar_layout(Kind::kOpaque, bits);
  if (bits > kMostValueBits || element.bits == 0 || depth(element) >= kDeepestStruct) return array;
  array.kind = Kind::kStruct;
  for (uint64_t at = 0; at < bits; at += element.bits) array.fields.push_back(shifted(element, at));
  return array;
}

void add_field(ValueLayout& record, ValueLayout field, std::string_view name, uint64_t bit_offset) {
  if (field.bits == 0) return;
  if (depth(field) >= kDeepestStruct) field = without_fields(std::move(field), Kind::kOpaque);
  field = shifted(std::move(field), bit_offset);
  if (name.empty() && field.kind == Kind::kStruct) {
    record.fields.insert(record.fields.end(), field.fields.begin(), field.fields.end());
    return;
  }
  field.name = name.empty() ? "(unnamed)" : name;
  record.fields.push_back(std::move(field));
}

ValueLayout standard_layout(const Target& target, ValueLayout record, std::string_view class_name,
                            bool of_char) {
  if (record.kind != Kind::kStruct || class_name == "pair") return record;
  if (class_name == "array" && record.fields.size() == 1) {
    ValueLayout elements = std::move(record.fields.front());
    elements.name.clear();
    return elements;
  }
  if (of_char && class_name == "basic_string_view" && record.fields.size() == 2) {
    const Capture order =
        is_c_string(record.fields[0]) ? Capture::kPointerThenSize : Capture::kSizeThenPointer;
    return without_fields(std::move(record), Kind::kText, order);
  }
  // Other sizes are those of a string with an allocator in it, or of libstdc++'s old one.
  const auto has_field = [&](std::string_view name) {
    return std::ranges::find(record.fields, name, &ValueLayout::name) != record.fields.end();
  };
  if (of_char && class_name == "basic_string" && has_field("_M_dataplus")) {
    if (record.bits == 2 * target.processor->pointer_bits + kShortStringBits)
      return without_fields(std::move(record), Kind::kText, Capture::kPointerThenSize);
  } else if (of_char && class_name == "basic_string" && record.bits == 3 * target.processor->pointer_bits) {
    return without_fields(std::move(record), Kind::kText, Capture::kLibcxxString);
  }
  return without_fields(std::move(record), Kind::kOpaque);
}

ValueLayout reference_layout(const Target& target, ValueLayout referent, bool an_input) {
  const bool is_string_object = referent.kind == Kind::kText && !is_c_string(referent);
  if (referent.kind == Kind::kOpaque || !(an_input || is_string_object)) {
    return scalar_layout(Kind::kPointer, target.processor->pointer_bits);
  }
  // No hook follows two pointers.
  for_each_part(referent, [](ValueLayout& part) {
    if (is_c_string(part)) part.kind = Kind::kPointer;
  });
  referent.by_reference = true;
  return referent;
}

ValueLayout named(ValueLayout layout, std::string_view name, std::string_view type) {
  if (name.starts_with("__")) name.remove_prefix(2);
  // GCC numbers the members of a parameter pack.
  layout.name = name.substr(0, name.find('#'));
  layout.type = type;
  for (const auto& [from, to] : kSpellings) {
    for (size_t at = 0; (at = layout.type.find(from, at)) != std::string::npos; at += to.size()) {
      layout.type.replace(at, from.size(), to);
    }
  }
  return layout;
}

ValueLayout as_little_endian(const Target& target, ValueLayout layout) {
  if (!target.big_endian) return layout;
  const uint32_t bits = layout.bits;
  for_each_part(layout, [bits](ValueLayout& part) { part.bit_offset = bits - part.bit_offset - part.bits; });
  return layout;
}

bool is_passed_object(const ValueLayout& layout) {
  return !layout.by_reference &&
         (layout.kind == Kind::kStruct || (layout.kind == Kind::kText && !is_c_string(layout)));
}

std::vector<Piece> pieces(const Target& target, const ValueLayout& layout, uint32_t index) {
  std::set<uint32_t> words;
  std::vector<Piece> texts;
  for_each_part(layout, [&](const ValueLayout& part) {
    if (part.kind == Kind::kOpaque || part.kind == Kind::kStruct) return;
    if (part.kind == Kind::kText) {
      // In a packed struct, a pointer may lie across two of the units that it is read in.
      if (part.bit_offset % target.processor->pointer_bits == 0)
        texts.push_back(text_piece(target, layout, part, index));
      if (!is_c_string(part)) return;
    }
    for (uint32_t word = part.bit_offset / kWordBits; word * kWordBits < part.bit_offset + part.bits;
         ++word) {
      words.insert(word * kWordBits / 8);
    }
  });

  const uint32_t bytes = (layout.bits + 7) / 8;
  std::vector<Piece> all;
  if (!layout.by_reference) {
    for (const uint32_t offset : words) {
      const uint32_t size = std::min(bytes - offset, kWordBits / 8);
      all.push_back({Capture::kWord, abi::value_place(index, offset), {Base::kBytes, offset, size}});
    }
  } else if (!words.empty()) {
    all.push_back({Capture::kBytes,
                   abi::value_place(index, 0),
                   {Base::kBytes, 0, target.processor->pointer_bits / 8},
                   {.addend = bytes}});
  }
  all.insert(all.end(), texts.begin(), texts.end());
  return all;
}

Site value_site(Capture capture, uint32_t place, std::string_view callee) {
  const uint8_t flags = static_cast<uint8_t>(capture) | (callee.empty() ? 0 : abi::kOfCallee);
  return {capture == Capture::kWord ? Hook::kWord : Hook::kMemory,
          abi::SiteKind::kValue,
          flags,
          std::string(callee),
          {"", place}};
}

}  // namespace calltape::instrument
