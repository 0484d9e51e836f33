// What both compilers make of a source type, and which hooks record a value of it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "instrument/plan.h"
#include "instrument/signature.h"

namespace calltape::instrument {

// A plugin describes a type from the inside out. It fills in scalars itself, and gives every layout its size
// in `bits`. It need not look into a type of more bits than this.
inline constexpr uint64_t kMostValueBits = uint64_t{abi::kMostValueBytes} * 8;

// Opaque where the format has no such number, as for __int128 and long double.
ValueLayout scalar_layout(ValueLayout::Kind kind, uint64_t bits);

// Has a scalar take up only `bits`, as a bit-field does, and cuts its enumerators to fit.
ValueLayout narrowed(ValueLayout scalar, uint32_t bits);

ValueLayout array_layout(const ValueLayout& element, uint64_t bits);

// A base class or an anonymous member has no name, and its fields become the record's own.
void add_field(ValueLayout& record, ValueLayout field, std::string_view name, uint64_t bit_offset);

// For a class of namespace std, whose fields mostly say nothing to its user. `of_char` is whether its first
// template argument is char.
ValueLayout standard_layout(const Target& target, ValueLayout record, std::string_view class_name,
                            bool of_char);

// For an argument or result that is a reference. Unless the referent is `an_input`, by being const or an
// rvalue, it may not have been written yet.
ValueLayout reference_layout(const Target& target, ValueLayout referent, bool an_input);

// Gives a layout its names, spelled alike for both compilers. A library's `__fd` becomes `fd`.
ValueLayout named(ValueLayout layout, std::string_view name, std::string_view type);

// The last step for an argument or result. A big-endian value is described as if its bytes were reversed,
// which makes it little-endian, bit-fields included. So whatever reads a value knows one byte order.
ValueLayout as_little_endian(const Target& target, ValueLayout layout);

// Whether what is passed is a struct or class, and not a number or a pointer.
bool is_passed_object(const ValueLayout& layout);

// A 64-bit operand of a hook, made from an argument or result as it is passed. For a reference that is a
// pointer.
struct PieceOperand {
  enum class Base : uint8_t {
    kZero,
    kBytes,   // `size` bytes at `offset` of the value as_little_endian(), which never cross a multiple of 8.
    kAddress  // Where the value lies. The piece is left out if it is passed in registers.
  };
  Base base = Base::kZero;
  uint32_t offset = 0;
  uint32_t size = 0;
  uint32_t addend = 0;

  // Where those bytes lie in a value of `bytes` bytes as the target stores it.
  [[nodiscard]] uint32_t stored_offset(const Target& target, uint32_t bytes) const {
    return target.big_endian ? bytes - offset - size : offset;
  }

  bool operator==(const PieceOperand&) const = default;
};

struct Piece {
  abi::Capture capture;
  uint32_t place;  // See abi::value_place().
  PieceOperand value;
  PieceOperand size = {};
};

// The hooks that record argument `index`, or abi::kResultIndex.
std::vector<Piece> pieces(const Target& target, const ValueLayout& layout, uint32_t index);

// `callee` is the linkage name of the function whose value it is, unless that holds the site itself.
Site value_site(abi::Capture capture, uint32_t place, std::string_view callee = "");

}  // namespace calltape::instrument
