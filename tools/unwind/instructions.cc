#include "tools/unwind/instructions.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>

#include "tools/unwind/x64/decoder.h"

namespace calltape::unwind {
namespace {

using namespace std::string_view_literals;

constexpr uint32_t kSiginfoSize = 128;

struct SignalReturn {
  Processor processor;
  std::string_view code;  // It loads the number of sigreturn or rt_sigreturn, and makes the system call.
  uint32_t context_offset;
};

constexpr SignalReturn kSignalReturns[] = {
    {Processor::kX86_64, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv, 40},
    {Processor::kX86_64, "\xb8\x0f\x00\x00\x00\x0f\x05"sv, 40},
    {Processor::kAarch64, "\x68\x11\x80\xd2\x01\x00\x00\xd4"sv, kAarch64ContextOffset},
    {Processor::kArm, "\x77\x70\xa0\xe3\x00\x00\x00\xef"sv, 20},
    {Processor::kArm, "\xad\x70\xa0\xe3\x00\x00\x00\xef"sv, kSiginfoSize + 20},
    {Processor::kArm, "\x4f\xf0\x77\x07\x00\xdf"sv, 20},
    {Processor::kArm, "\x4f\xf0\xad\x07\x00\xdf"sv, kSiginfoSize + 20},
    {Processor::kArm, "\x77\x27\x00\xdf"sv, 20},
    {Processor::kArm, "\xad\x27\x00\xdf"sv, kSiginfoSize + 20},
};

uint32_t word_at(const ElfFile& file, uint64_t address) { return file.number_at(address, 4).value_or(0); }

ReturnSite x64_call_before(const ElfFile& file, uint64_t address) {
  // Prefixes aside, which change nothing here, a call takes 2 to 7 bytes. The direct one is the surest.
  for (const unsigned length : {5, 2, 3, 6, 7, 4}) {
    const x64::Instruction call = x64::decode(file.read(address - length, length), address - length);
    if (call.length != length || call.flow != x64::Flow::kCall) continue;
    if (!call.target) return {true};
    if (file.is_code(*call.target)) return {.after_call = true, .callee = call.target};
  }
  return {};
}

ReturnSite aarch64_call_before(const ElfFile& file, uint64_t address) {
  const uint32_t code = address % 4 == 0 ? word_at(file, address - 4) : 0;
  if ((code & 0xfc000000) == 0x94000000)
    return {.after_call = true, .callee = address - 4 + sign_extend(code, 26) * 4};  // bl
  return {(code & 0xfefff000) == 0xd63f0000};  // blr, also with authentication
}

ReturnSite thumb_call_before(const ElfFile& file, uint64_t address) {
  const uint32_t code = std::rotl(word_at(file, address - 4), 16);
  if ((code & 0xf800d000) == 0xf000d000)
    return {.after_call = true, .callee = address + thumb_branch_distance(code)};  // bl
  if ((code & 0xf800d001) == 0xf000c000)
    return {.after_call = true, .callee = (address & ~3ULL) + thumb_branch_distance(code)};  // blx
  return {(code & 0xff87) == 0x4780};                                                        // blx REGISTER
}

ReturnSite arm_call_before(const ElfFile& file, uint64_t address) {
  if (address % 2 == 1) return thumb_call_before(file, address - 1);
  if (address % 4 != 0) return {};

  const uint32_t code = word_at(file, address - 4);
  const uint64_t target = address + 4 + sign_extend(code, 24) * 4;
  if ((code & 0xfe000000) == 0xfa000000)
    return {.after_call = true, .callee = target + (code >> 23 & 2)};                    // blx
  if ((code & 0x0f000000) == 0x0b000000) return {.after_call = true, .callee = target};  // bl
  // blx REGISTER, or a jump after `mov lr, pc`.
  return {(code & 0x0ffffff0) == 0x012fff30 || (word_at(file, address - 8) & 0x0fffffff) == 0x01a0e00f};
}

// The system call `exit` in Thumb or ARM code, or glibc's `movs r0, r4; bne setcontext`.
bool ends_arm_thread(std::string_view code) {
  return code.starts_with("\x4f\xf0\x01\x07\x00\xdf"sv) ||
         code.starts_with("\x01\x70\xa0\xe3\x00\x00\x00\xef"sv) ||
         (code.starts_with("\x04\x00\xb0\xe1"sv) && code.size() >= 8 && code[7] == '\x1a');
}

std::optional<PltEntry> x64_plt_entry(const ElfFile& file, uint64_t address, uint64_t size) {
  const std::string code = file.read(address, size);
  const size_t skip = code.starts_with(x64::kEndbr64) ? x64::kEndbr64.size() : 0;
  const x64::Instruction jump = x64::decode(std::string_view(code).substr(skip), address + skip);
  if (jump.flow != x64::Flow::kJump || !jump.slot) return std::nullopt;
  return PltEntry{address, address + size, *jump.slot};
}

// adrp x16, PAGE; ldr x17, [x16, OFFSET]; add x16, x16, OFFSET; br x17
std::optional<PltEntry> aarch64_plt_entry(const ElfFile& file, uint64_t address) {
  constexpr uint32_t kBtiC = 0xd503245f, kAutia1716 = 0xd503219f;
  const uint32_t page = word_at(file, address);
  const uint32_t load = word_at(file, address + 4);
  if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) return std::nullopt;
  const int64_t pages = sign_extend((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);
  return PltEntry{word_at(file, address - 4) == kBtiC ? address - 4 : address,
                  address + (word_at(file, address + 12) == kAutia1716 ? 20 : 16),
                  (address & ~0xfffULL) + pages * 4096 + (load >> 10 & 0xfff) * 8};
}

// add ip, pc, #A; one or two of add ip, ip, #B; ldr pc, [ip, #C]!
std::optional<PltEntry> arm_plt_entry(const ElfFile& file, uint64_t address) {
  uint64_t slot = address + 8;
  for (uint64_t at = address; at < address + 16; at += 4) {
    const uint32_t code = word_at(file, at);
    if (at != address && code >> 12 == 0xe5bcf)
      return PltEntry{address, at + 4, (slot + (code & 0xfff)) & UINT32_MAX};
    if (code >> 12 != (at == address ? 0xe28fc : 0xe28cc)) break;
    slot += std::rotr(code & 0xff, static_cast<int>(code >> 8 & 15) * 2);
  }
  return std::nullopt;
}

}  // namespace

ReturnSite inspect_return_site(const ElfFile& file, uint64_t address) {
  const Processor processor = file.processor();
  if (!file.is_code(address - 2)) return {};
  const std::string code = file.read(processor == Processor::kArm ? address & ~1ULL : address, 16);
  for (const SignalReturn& form : kSignalReturns) {
    if (form.processor == processor && code.starts_with(form.code))
      return {.context_offset = form.context_offset};
  }
  switch (processor) {
    case Processor::kX86_64:
      return x64_call_before(file, address);
    case Processor::kArm: {
      ReturnSite site = arm_call_before(file, address);
      site.outermost = ends_arm_thread(code);
      return site;
    }
    case Processor::kAarch64:
      return aarch64_call_before(file, address);
    default:
      return {};
  }
}

bool sets_frame_pointer(const ElfFile& file, uint64_t begin, uint64_t end) {
  struct Form {
    Processor processor;
    bool thumb;
    uint32_t mask;
    uint32_t bits;
  };
  static constexpr Form kForms[] = {
      {Processor::kX86_64, false, 0xffffff, 0xe58948},       // mov %rsp, %rbp
      {Processor::kX86_64, false, 0xffffff, 0xec8b48},       // The same.
      {Processor::kAarch64, false, 0xffc003ff, 0x910003fd},  // add x29, sp, #N
      {Processor::kArm, false, 0xfffff000, 0xe28db000},      // add fp, sp, #N
      {Processor::kArm, false, 0xffffffff, 0xe1a0b00d},      // mov fp, sp
      {Processor::kArm, true, 0xff00, 0xaf00},               // add r7, sp, #N
      {Processor::kArm, true, 0xffff, 0x466f},               // mov r7, sp
  };
  constexpr uint64_t kLongestPrologue = 512;
  const Processor processor = file.processor();
  const bool thumb = processor == Processor::kArm && begin % 2 == 1;
  const uint64_t step = processor == Processor::kX86_64 ? 1 : thumb ? 2 : 4;
  const std::string code = file.read(begin - thumb, std::min(end - (begin - thumb), kLongestPrologue));
  for (size_t offset = 0; offset < code.size(); offset += step) {
    uint32_t word = 0;
    std::memcpy(&word, &code[offset], std::min<size_t>(4, code.size() - offset));
    for (const Form& form : kForms) {
      if (form.processor == processor && form.thumb == thumb && (word & form.mask) == form.bits) return true;
    }
  }
  return false;
}

std::vector<PltEntry> plt_entries(const ElfFile& file, const ElfFile::Section& section) {
  const Processor processor = file.processor();
  const uint64_t step = processor != Processor::kX86_64 ? 4 : section.header.sh_entsize == 8 ? 8 : 16;
  std::vector<PltEntry> entries;
  for (uint64_t at = section.header.sh_addr; section.holds(at) && file.is_code(at); at += step) {
    std::optional<PltEntry> entry;
    if (processor == Processor::kX86_64) entry = x64_plt_entry(file, at, step);
    if (processor == Processor::kArm) entry = arm_plt_entry(file, at);
    if (processor == Processor::kAarch64) entry = aarch64_plt_entry(file, at);
    if (entry) entries.push_back(*entry);
  }
  return entries;
}

}  // namespace calltape::unwind
