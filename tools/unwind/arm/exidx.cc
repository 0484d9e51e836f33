#include "tools/unwind/arm/exidx.h"

#include <bit>

#include "tools/unwind/arm/emulator.h"
#include "tools/unwind/instructions.h"

namespace calltape::unwind::arm {
namespace {

constexpr uint32_t kCannotUnwind = 1;
constexpr uint32_t kCompact = 1U << 31;

uint32_t word_at(const ElfFile& file, uint64_t address) { return file.number_at(address, 4).value_or(0); }

// The address in a word that holds a 31-bit offset from itself.
uint32_t follow(const ElfFile& file, uint64_t address) {
  return address + sign_extend(word_at(file, address), 31);
}

// The opcodes begin with the low `first_bytes` of the word at `address`, and fill some more words.
std::vector<uint8_t> read_opcodes(const ElfFile& file, uint64_t address, int first_bytes,
                                  unsigned more_words) {
  std::vector<uint8_t> opcodes;
  for (unsigned index = 0; index <= more_words; ++index) {
    const uint32_t word = word_at(file, address + 4 * index);
    for (int byte = index == 0 ? first_bytes : 4; byte-- > 0;) opcodes.push_back(word >> 8 * byte);
  }
  return opcodes;
}

class Interpreter {
 public:
  Interpreter(const std::vector<uint8_t>& opcodes, Machine& machine) : opcodes_(opcodes), machine_(machine) {}

  bool run() {
    constexpr uint8_t kFinish = 0xb0;
    while (next_ < opcodes_.size() && opcodes_[next_] != kFinish) {
      if (!perform(take())) return false;
    }
    if (!popped_pc_) machine_[kPc] = machine_[kLr];
    return true;
  }

 private:
  uint8_t take() { return next_ < opcodes_.size() ? opcodes_[next_++] : 0; }

  bool skip(uint64_t bytes) {
    machine_[kSp] = machine_[kSp] + bytes;
    return true;
  }

  bool pop(uint32_t mask) {
    pop_registers(mask, machine_);
    popped_pc_ |= (mask >> kPc & 1) != 0;
    return mask != 0;
  }

  uint64_t take_uleb128() {
    uint64_t value = 0;
    for (int shift = 0; shift < 32; shift += 7) {
      const uint8_t byte = take();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  // Section 10.3 of the Exception Handling ABI for the Arm Architecture.
  bool perform(uint8_t code) {
    const unsigned count = (code & 7) + 1;
    if (code < 0x40) return skip(code * 4 + 4);
    if (code < 0x80) return skip(-uint64_t{(code & 0x3fU) * 4 + 4});
    if (code < 0x90) return pop(((code & 15) << 8 | take()) << 4);
    if (code < 0xa0) {
      machine_[kSp] = machine_[code & 15];
      return (code & 15) != kSp && (code & 15) != kPc;
    }
    if (code < 0xb0) return pop(((1 << count) - 1) << 4 | ((code & 8) != 0 ? 1 << kLr : 0));
    if (code == 0xb1) return pop(take() & 15);
    if (code == 0xb2) return skip(0x204 + take_uleb128() * 4);
    // The rest pop vector registers.
    if (code == 0xb3) return skip((take() & 15) * 8 + 12);
    if (code < 0xb8) return false;
    if (code < 0xc0) return skip(count * 8 + 4);
    if (code == 0xc6 || code == 0xc8 || code == 0xc9) return skip((take() & 15) * 8 + 8);
    if (code == 0xc7) return skip(std::popcount(take() & 15U) * 4);
    return (code < 0xc6 || (code >= 0xd0 && code < 0xd8)) && skip(count * 8);
  }

  const std::vector<uint8_t>& opcodes_;
  Machine& machine_;
  size_t next_ = 0;
  bool popped_pc_ = false;
};

}  // namespace

std::optional<std::vector<uint8_t>> exidx_opcodes(const ElfFile& file, uint64_t address) {
  const GElf_Phdr* table = file.segment(PT_ARM_EXIDX);
  if (table == nullptr) return std::nullopt;
  // Each entry is the start of a function and a word about it. It holds up to the next entry.
  uint64_t after = 0;
  for (uint64_t end = table->p_filesz / 8; after < end;) {
    const uint64_t middle = (after + end) / 2;
    if ((follow(file, table->p_vaddr + middle * 8) & ~1U) <= address) {
      after = middle + 1;
    } else {
      end = middle;
    }
  }
  if (after == 0) return std::nullopt;

  uint64_t entry = table->p_vaddr + after * 8 - 4;
  if (word_at(file, entry) == kCannotUnwind) return std::nullopt;
  if ((word_at(file, entry) & kCompact) == 0) entry = follow(file, entry);
  const std::optional<uint64_t> first = file.number_at(entry, 4);
  if (!first) return std::nullopt;
  // After the address of a personality routine, GCC and Clang write a count of words and the opcodes.
  if ((*first & kCompact) == 0) return read_opcodes(file, entry + 4, 3, word_at(file, entry + 4) >> 24);
  const unsigned model = *first >> 24 & 0x7f;
  if (model > 2) return std::nullopt;
  return model == 0 ? read_opcodes(file, entry, 3, 0) : read_opcodes(file, entry, 2, *first >> 16 & 0xff);
}

bool run_exidx(const std::vector<uint8_t>& opcodes, Machine& machine) {
  return Interpreter(opcodes, machine).run();
}

}  // namespace calltape::unwind::arm
