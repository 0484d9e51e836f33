// The names and types of a function's arguments and result, as a kSignature record holds them.
//
// Hooks record the bytes of a value as it would lie in memory, and the text of each string in it. The reader
// lays this description over them. What no hook recorded is unavailable.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "instrument/abi.h"

namespace calltape::instrument {

// An argument, a result, or a field of one of those.
struct ValueLayout {
  enum class Kind : uint8_t {
    kOpaque,  // Only its type's name is known.
    kSigned,
    kUnsigned,
    kBool,
    kChar,
    kFloat,  // IEEE 754, of 32 or 64 bits.
    kPointer,
    kText,   // A C string, std::string or string_view. Comes from a text site with its offset.
    kStruct  // Also a small array, whose fields have no names.
  };
  struct Enumerator {
    std::string name;
    uint64_t value = 0;  // Cut to the `bits` of its layout.
    bool operator==(const Enumerator&) const = default;
  };

  Kind kind = Kind::kOpaque;
  std::string name;  // Empty if the source gives none.
  std::string type;
  uint32_t bit_offset = 0;              // From the start of the whole argument or result.
  uint32_t bits = 0;                    // Its size: at most 64, for any kind with a number.
  std::vector<Enumerator> enumerators;  // Make a kSigned or kUnsigned an enum.
  std::vector<ValueLayout> fields;
  // These two tell the plugins how to get at the value.
  abi::Capture text = abi::Capture::kCString;  // How a kText lies in memory.
  bool by_reference = false;                   // The argument or result is a reference to this.

  bool operator==(const ValueLayout&) const = default;
};

struct Signature {
  std::vector<ValueLayout> arguments;
  std::optional<ValueLayout> result;
  bool variadic = false;

  bool operator==(const Signature&) const = default;
};

// The text has no NUL.
std::string encode(const Signature& signature);
// Nothing if the text is malformed.
std::optional<Signature> decode_signature(std::string_view text);

}  // namespace calltape::instrument
