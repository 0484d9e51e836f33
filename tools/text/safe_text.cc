#include "tools/text/safe_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace calltape {
namespace {

struct Character {
  size_t length = 1;
  char32_t code = 0;
  bool valid = false;
};

Character first_character(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return {1, lead, true};
  if (length == 1 || length > 4 || length > bytes.size()) return {};
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char byte : bytes.substr(1, length - 1)) {
    if ((byte & 0xc0U) != 0x80) return {};
    code = code << 6U | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kSmallestOfLength[length] || code > 0x10ffff || surrogate) return {};
  return {length, code, true};
}

bool controls_terminal(char32_t code) {
  const bool changes_layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || changes_layout;
}

std::string escape(std::string_view bytes, bool keep_controls) {
  if (is_plain_ascii(bytes)) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    const Character character = first_character(bytes);
    const std::string_view encoded = bytes.substr(0, character.length);
    if (character.valid && (keep_controls || !controls_terminal(character.code))) {
      text += encoded;
    } else {
      for (const unsigned char byte : encoded) text += fmt::format("\\x{:02x}", byte);
    }
    bytes.remove_prefix(character.length);
  }
  return text;
}

}  // namespace

std::string valid_utf8(std::string_view bytes) { return escape(bytes, /*keep_controls=*/true); }

std::string printable(std::string_view bytes) { return escape(bytes, /*keep_controls=*/false); }

bool is_plain_ascii(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

}  // namespace calltape
