// Recognises the few instruction sequences that matter on every processor: calls, returns from signals, PLT
// entries. On ARM, an odd address is one in Thumb code.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/elf/elf_file.h"

namespace calltape::unwind {

// What the code says of an address that is thought to be a return address.
struct ReturnSite {
  bool after_call = false;
  // It ends the thread or fiber. Only 32-bit ARM needs this, as its C library has no table that says so.
  bool outermost = false;
  std::optional<uint64_t> callee = {};  // Of a direct call.
  // If a signal handler returns here: how far above the stack pointer the saved `uc_mcontext` lies.
  std::optional<uint32_t> context_offset = {};
};

// On aarch64, where that code is often in no file.
constexpr uint32_t kAarch64ContextOffset = 128 + 176;

ReturnSite inspect_return_site(const ElfFile& file, uint64_t address);

// Whether the start of a function has an instruction that sets the frame pointer. `begin` is odd in Thumb
// code.
bool sets_frame_pointer(const ElfFile& file, uint64_t begin, uint64_t end);

struct PltEntry {
  uint64_t begin;
  uint64_t end;
  uint64_t slot;  // In the GOT.
};

std::vector<PltEntry> plt_entries(const ElfFile& file, const ElfFile::Section& section);

// The low `bits` bits as a signed number.
constexpr int64_t sign_extend(uint64_t value, unsigned bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

// The distance of a 32-bit Thumb `b`, `bl` or `blx` from its end. The first halfword is the high one.
constexpr int64_t thumb_branch_distance(uint32_t code) {
  const uint32_t sign = code >> 26 & 1;
  const uint32_t high = (~(code >> 13 ^ sign) & 1) << 1 | (~(code >> 11 ^ sign) & 1);
  return sign_extend(sign << 24 | high << 22 | (code >> 16 & 0x3ff) << 12 | (code & 0x7ff) << 1, 25);
}

}  // namespace calltape::unwind
