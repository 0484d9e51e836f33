#include "runtime/port/linux/payloads.h"

#include <algorithm>
#include <array>

#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/threads.h"

namespace calltape::runtime {
namespace {

using abi::Capture;
using LinuxHooks = Hooks<LinuxPort>;

constexpr size_t kLongestNote = 255;

// Whether the bytes are in the page of the stack that is in use, or among the module's constants.
bool is_surely_readable(const Module& module, uintptr_t address, size_t size) {
  const auto holds = [&](uintptr_t start, size_t bytes) {
    return address - start < bytes && size <= bytes - (address - start);
  };
  bool readable =
      holds(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) & -cpu::kPageBytes, cpu::kPageBytes);
  for_each_segment(module, [&](const auto& segment, uintptr_t start) {
    readable |= (segment.p_flags & (PF_R | PF_W)) == PF_R && holds(start, segment.p_memsz);
  });
  return readable;
}

// Returns how many of the bytes could be read.
size_t read_safely(const Module& module, uintptr_t address, std::span<std::byte> into) {
  if (into.empty() || is_surely_readable(module, address, into.size())) {
    std::copy_n(reinterpret_cast<const std::byte*>(address), into.size(), into.begin());
    return into.size();
  }
  return read_own_memory(current_tid_quickly(), address, into);
}

struct Span {
  uintptr_t address;
  uint64_t size;
};

// Where the characters of a string object are.
std::optional<Span> characters_of(const Module& module, Capture capture, uintptr_t address) {
  std::array<uintptr_t, 3> fields{};
  const auto object =
      std::as_writable_bytes(std::span(fields).first(capture == Capture::kLibcxxString ? 3 : 2));
  if (read_safely(module, address, object) != object.size()) return std::nullopt;
  if (capture == Capture::kPointerThenSize) return Span{fields[0], fields[1]};
  if (capture == Capture::kSizeThenPointer) return Span{fields[1], fields[0]};
  // Its first byte has a flag and a short length, as bit fields.
  const auto first = static_cast<uint8_t>(object.front());
  const bool is_long = (first & (kThisProcessor.big_endian ? 0x80 : 1)) != 0;
  return is_long ? Span{fields[2], fields[1]}
                 : Span{address + 1, uint64_t{first} >> (kThisProcessor.big_endian ? 0 : 1)};
}

}  // namespace

void put_memory(const Module& module, const abi::SiteRecord& record, uint32_t site, uintptr_t address,
                uint64_t size) {
  // One more than is kept, to see whether a C string ends there.
  std::array<std::byte, abi::kMostValueBytes + 1> buffer;
  const auto finish = [&](Reading reading, size_t bytes) {
    LinuxHooks::put_bytes(std::span(buffer).first(bytes));
    LinuxHooks::value(value_word(site, reading_data(reading, bytes)));
  };
  const auto capture = static_cast<Capture>(record.flags & abi::kCaptureMask);
  if (address == 0 && (capture != Capture::kSizedText || size != 0)) return finish(Reading::kNull, 0);

  if (capture == Capture::kCString) {
    const size_t read = read_safely(module, address, buffer);
    const size_t length = std::find(buffer.begin(), buffer.begin() + read, std::byte{0}) - buffer.begin();
    if (read == 0) return finish(Reading::kUnreadable, 0);
    return finish(length < read ? Reading::kWhole : Reading::kCut,
                  std::min<size_t>(length, abi::kMostValueBytes));
  }
  const std::optional<Span> span = capture == Capture::kBytes || capture == Capture::kSizedText
                                       ? Span{address, size}
                                       : characters_of(module, capture, address);
  const size_t kept = span ? std::min<uint64_t>(span->size, abi::kMostValueBytes) : 0;
  if (!span || read_safely(module, span->address, std::span(buffer).first(kept)) != kept)
    return finish(Reading::kUnreadable, 0);
  // Signatures describe a value as if it were little-endian.
  if (kThisProcessor.big_endian && capture == Capture::kBytes)
    std::reverse(buffer.begin(), buffer.begin() + kept);
  finish(kept == span->size ? Reading::kWhole : Reading::kCut, kept);
}

void put_mark(std::string_view text) {
  LinuxHooks::note(Note::kMark, std::as_bytes(std::span(text.data(), std::min(text.size(), kLongestNote))));
}

void put_counter(std::string_view name, uint64_t value_bits) {
  std::array<char, sizeof value_bits + kLongestNote> bytes;
  for (size_t at = 0; at < sizeof value_bits; ++at) bytes[at] = static_cast<char>(value_bits >> 8 * at);
  char* end =
      std::copy_n(name.begin(), std::min(name.size(), kLongestNote), bytes.data() + sizeof value_bits);
  LinuxHooks::note(Note::kCounter, std::as_bytes(std::span(bytes.data(), end)));
}

}  // namespace calltape::runtime
