// Pieces of protobuf, binary records and text that several formats need.
#pragma once

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "tools/calls/call_stream.h"
#include "tools/text/safe_text.h"

namespace calltape {

inline constexpr size_t kMostVarintBytes = 10;

inline char* put_varint(char* at, uint64_t number) {
  for (; number >= 0x80; number >>= 7U) *at++ = static_cast<char>(number | 0x80U);
  *at = static_cast<char>(number);
  return at + 1;
}

inline size_t varint_size(uint64_t number) { return (std::bit_width(number | 1U) + 6) / 7; }

inline void append_varint(std::string& out, uint64_t number) {
  std::array<char, kMostVarintBytes> bytes;
  out.append(bytes.data(), put_varint(bytes.data(), number));
}

template <typename Number>
char* put_little_endian(char* at, Number number) {
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(at, &number, sizeof number);
  return at + sizeof number;
}

template <typename... Numbers>
std::string little_endian(Numbers... numbers) {
  std::string bytes((sizeof numbers + ...), '\0');
  char* at = bytes.data();
  ((at = put_little_endian(at, numbers)), ...);
  return bytes;
}

// Protobuf fields. A message is its fields, joined.
constexpr uint32_t number_tag(uint32_t field) { return field << 3U; }
constexpr uint32_t bytes_tag(uint32_t field) { return field << 3U | 2U; }

inline std::string number_field(uint32_t field, uint64_t number) {
  std::string out;
  append_varint(out, number_tag(field));
  append_varint(out, number);
  return out;
}

inline std::string bytes_field(uint32_t field, std::string_view bytes) {
  std::string out;
  append_varint(out, bytes_tag(field));
  append_varint(out, bytes.size());
  return out.append(bytes);
}

inline std::string double_field(uint32_t field, double number) {
  std::string out;
  append_varint(out, field << 3U | 1U);
  return out + little_endian(number);
}

// A string literal of JSON, DOT or CTF's metadata. The text must be printable.
inline std::string literal(const std::string& text) {
  return '"' + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
}

inline std::string command_line(const Process& process) {
  return printable(absl::StrJoin(process.command, " "));
}

// That of the tape's first process.
inline std::string command_line(const Catalog& catalog) {
  return catalog.processes.empty() ? "" : command_line(catalog.processes.front());
}

}  // namespace calltape
