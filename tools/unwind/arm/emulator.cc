#include "tools/unwind/arm/emulator.h"

#include <bit>

#include "tools/unwind/instructions.h"

namespace calltape::unwind::arm {
namespace {

constexpr uint32_t kLrBit = 1 << kLr, kPcBit = 1 << kPc;

Flow push(uint32_t mask, Machine& machine) {
  for (unsigned number = Machine::kRegisters; number-- > 0;) {
    if ((mask >> number & 1) != 0) machine.push(machine[number]);
  }
  return Flow::kNext;
}

Flow pop(uint32_t mask, Machine& machine) {
  pop_registers(mask, machine);
  return (mask & kPcBit) != 0 ? Flow::kReturn : Flow::kNext;
}

Flow add(unsigned to, unsigned from, int64_t amount, Machine& machine) {
  machine[to] = machine[from] + amount;
  return to == kPc ? Flow::kStop : Flow::kNext;
}

Flow lose_stack_pointer(Machine& machine) {
  machine[kSp] = machine.unknown();
  return Flow::kNext;
}

Flow branch_to_register(unsigned number, Machine& machine) {
  machine[kPc] = machine[number];
  return number == kLr ? Flow::kReturn : Flow::kStop;
}

// A load or store of one or two registers at the stack pointer, which it may move before or after.
struct Transfer {
  bool load;
  bool before;
  bool up;
  bool write_back;
  uint32_t offset;
};

Flow transfer(const Transfer& form, std::initializer_list<unsigned> numbers, Machine& machine) {
  const Term moved = machine[kSp] + (form.up ? form.offset : -uint64_t{form.offset});
  Term address = form.before ? moved : machine[kSp];
  if (form.write_back) machine[kSp] = moved;
  for (const unsigned number : numbers) {
    if (form.load) machine[number] = machine.load(address);
    // Other stores may be of registers that have changed unnoticed.
    if (!form.load && form.write_back) machine.store(address, machine[number]);
    address = address + 4;
  }
  return form.load && *numbers.begin() == kPc ? Flow::kReturn : Flow::kNext;
}

bool bit(uint32_t code, int index) { return (code >> index & 1) != 0; }

Flow go(Flow flow, int64_t by, int64_t& distance) {
  distance = by;
  return flow;
}

// These have one encoding in both instruction sets.
bool move_vectors(uint32_t code, Machine& machine) {
  const int64_t size = (code & 0xff) * 4;
  const bool pushes = (code & 0xffbf0e00) == 0xed2d0a00, pops = (code & 0xffbf0e00) == 0xecbd0a00;
  if (pushes || pops) add(kSp, kSp, pops ? size : -size, machine);
  return pushes || pops;
}

Flow run_arm(uint32_t code, Machine& machine, int64_t& distance) {
  constexpr uint32_t kAlways = 0xe;
  const unsigned to = code >> 12 & 15, from = code >> 16 & 15;
  const int64_t constant = std::rotr(code & 0xff, static_cast<int>(code >> 8 & 15) * 2);
  if ((code & 0xfe000000) == 0xfa000000) return Flow::kCall;  // blx
  if ((code >> 24 & 15) == 0xa)                               // b
    return go(code >> 28 == kAlways ? Flow::kJump : Flow::kBranch, sign_extend(code, 24) * 4 + 8, distance);
  if (code >> 28 != kAlways || move_vectors(code, machine)) return Flow::kNext;
  if (code >> 24 == 0xeb || (code & 0xfffffff0) == 0xe12fff30) return Flow::kCall;  // bl, blx

  if ((code & 0xfffffff0) == 0xe12fff10) return branch_to_register(code & 15, machine);  // bx
  if (code >> 16 == 0xe92d) return push(code & 0xffff, machine);
  if (code >> 16 == 0xe8bd) return pop(code & 0xffff, machine);
  const bool before = bit(code, 24), up = bit(code, 23), write_back = !before || bit(code, 21);
  if ((code & 0x0e4f0000) == 0x040d0000)  // ldr, str
    return transfer({bit(code, 20), before, up, write_back, code & 0xfff}, {to}, machine);
  if ((code & 0x0e5f10d0) == 0x004d00d0)  // ldrd, strd
    return transfer({!bit(code, 5), before, up, write_back, (code >> 4 & 0xf0) | (code & 15)}, {to, to + 1},
                    machine);
  if ((code & 0xfff00000) == 0xe2800000) return add(to, from, constant, machine);
  if ((code & 0xfff00000) == 0xe2400000) return add(to, from, -constant, machine);
  if ((code & 0xffff0ff0) == 0xe1a00000) return add(to, code & 15, 0, machine);  // mov
  if ((code & 0xfff000f0) == 0xe7f000f0) return Flow::kStop;                     // udf
  const bool computes =
      (code & 0x0c000000) == 0 && (code & 0x01900000) != 0x01000000 && (code & 0x02000090) != 0x90;
  if (to == kPc && (computes || (code & 0x0c100010) == 0x04100000)) return Flow::kStop;
  // Any other way to move the stack pointer: as a result, or by a store or load that writes its base back.
  const bool writes_back = from == kSp &&
                           ((code & 0x0c000000) == 0x04000000 || (code & 0x0e000090) == 0x90) &&
                           (code & 0x01200000) != 0x01000000;
  return (computes && to == kSp) || writes_back ? lose_stack_pointer(machine) : Flow::kNext;
}

int64_t thumb_constant(uint32_t twelve_bits) {
  const uint32_t low = twelve_bits & 0xff;
  constexpr uint32_t kSpreads[] = {1, 0x00010001, 0x01000100, 0x01010101};
  return twelve_bits < 0x400 ? low * kSpreads[twelve_bits >> 8]
                             : std::rotr(low | 0x80, static_cast<int>(twelve_bits >> 7));
}

Flow run_wide_thumb(uint32_t code, Machine& machine, int64_t& distance) {
  const unsigned to = code >> 8 & 15, from = code >> 16 & 15;
  const uint32_t bits = (code >> 15 & 0x800) | (code >> 4 & 0x700) | (code & 0xff);
  if (move_vectors(code, machine)) return Flow::kNext;
  if ((code & 0xf800c000) == 0xf000c000) return Flow::kCall;  // bl, blx
  if ((code & 0xf800d000) == 0xf0009000)
    return go(Flow::kJump, thumb_branch_distance(code) + 4, distance);  // b
  if ((code & 0xf800d000) == 0xf0008000 && (code >> 23 & 7) != 7) {
    const uint32_t high =
        (code >> 26 & 1) << 8 | (code >> 11 & 1) << 7 | (code >> 13 & 1) << 6 | (code >> 16 & 0x3f);
    return go(Flow::kBranch, sign_extend(high << 12 | (code & 0x7ff) << 1, 21) + 4, distance);
  }
  if (code >> 16 == 0xe92d) return push(code & 0xffff, machine);
  if (code >> 16 == 0xe8bd) return pop(code & 0xffff, machine);
  const unsigned moved = code >> 12 & 15;
  if (code >> 16 == 0xf8dd)
    return transfer({true, true, true, false, code & 0xfff}, {moved}, machine);  // ldr
  if ((code & 0xffef0800) == 0xf84d0800)                                         // ldr, str
    return transfer({bit(code, 20), bit(code, 10), bit(code, 9), bit(code, 8), code & 0xff}, {moved},
                    machine);
  if ((code & 0xfe4f0000) == 0xe84d0000 && (bit(code, 24) || bit(code, 21)))  // ldrd, strd
    return transfer({bit(code, 20), bit(code, 24), bit(code, 23), bit(code, 21), (code & 0xff) * 4},
                    {moved, to}, machine);
  if ((code & 0xfff0ffe0) == 0xe8d0f000 || (code & 0xff70f000) == 0xf850f000)
    return Flow::kStop;  // tbb, tbh, ldr pc
  if (to == kPc) return Flow::kNext;
  if ((code & 0xfbe08000) == 0xf1000000) return add(to, from, thumb_constant(bits), machine);
  if ((code & 0xfbe08000) == 0xf1a00000) return add(to, from, -thumb_constant(bits), machine);
  if ((code & 0xfbf08000) == 0xf2000000) return add(to, from, bits, machine);
  if ((code & 0xfbf08000) == 0xf2a00000) return add(to, from, -int64_t{bits}, machine);
  const bool computes = (code & 0xfe000000) == 0xea000000 || (code & 0xf8008000) == 0xf0000000;
  const bool writes_back =
      from == kSp && ((code & 0xfe200000) == 0xe8200000 || (code & 0xfe800900) == 0xf8000900);
  return (computes && to == kSp) || writes_back ? lose_stack_pointer(machine) : Flow::kNext;
}

Flow run_thumb(uint32_t code, Machine& machine, int64_t& distance) {
  const unsigned to = (code >> 4 & 8) | (code & 7), from = code >> 3 & 15;
  if (code >> 9 == 0x5a) return push((code & 0xff) | ((code & 0x100) != 0 ? kLrBit : 0), machine);
  if (code >> 9 == 0x5e) return pop((code & 0xff) | ((code & 0x100) != 0 ? kPcBit : 0), machine);
  if (code >> 8 == 0xb0) return add(kSp, kSp, int64_t{code & 0x7f} * ((code & 0x80) != 0 ? -4 : 4), machine);
  if (code >> 11 == 0x15) return add(code >> 8 & 7, kSp, (code & 0xff) * 4, machine);
  if (code >> 8 == 0x37) return add(kThumbFp, kThumbFp, code & 0xff, machine);
  if (code >> 8 == 0x46) return add(to, from, 0, machine);  // mov
  if (code >> 8 == 0x44 && to == kSp) return lose_stack_pointer(machine);
  if (code >> 7 == 0x8e) return branch_to_register(from, machine);                          // bx
  if (code >> 7 == 0x8f) return Flow::kCall;                                                // blx
  if (code >> 11 == 0x1c) return go(Flow::kJump, sign_extend(code, 11) * 2 + 4, distance);  // b
  if (code >> 12 == 0xd && code < 0xde00) return go(Flow::kBranch, sign_extend(code, 8) * 2 + 4, distance);
  if ((code & 0xf500) == 0xb100)
    return go(Flow::kBranch, ((code >> 3 & 0x40) | (code >> 2 & 0x3e)) + 4, distance);  // cbz
  return code >> 8 == 0xde ? Flow::kStop : Flow::kNext;                                 // udf
}

unsigned instruction_size(const ElfFile& file, uint64_t address) {
  return address % 2 == 0 || file.number_at(address - 1, 2) >= 0xe800U ? 4 : 2;
}

}  // namespace

void pop_registers(uint32_t mask, Machine& machine) {
  std::optional<Term> popped_stack_pointer;
  for (unsigned number = 0; number < Machine::kRegisters; ++number) {
    if ((mask >> number & 1) == 0) continue;
    const Term value = machine.pop();
    (number == kSp ? popped_stack_pointer.emplace() : machine[number]) = value;
  }
  if (popped_stack_pointer) machine[kSp] = *popped_stack_pointer;
}

Ran run_instruction(const ElfFile& file, uint64_t address, Machine& machine) {
  const uint64_t at = address & ~uint64_t{1};
  const auto number_at = [&](uint64_t where, unsigned size) {
    return file.number_at(where, size).value_or(0);
  };
  const uint32_t first = number_at(at, 2);
  uint64_t next = address + instruction_size(file, address);
  int64_t distance = 0;
  Flow flow = Flow::kNext;
  if (!file.is_code(at)) {
    flow = Flow::kStop;
  } else if (address % 2 == 0) {
    flow = run_arm(number_at(at, 4), machine, distance);
  } else if (next - address == 4) {
    flow = run_wide_thumb(first << 16 | number_at(at + 2, 2), machine, distance);
  } else if (first >> 8 == 0xbf && (first & 15) != 0) {  // it
    for (int left = 4 - std::countr_zero(first); left > 0; --left) next += instruction_size(file, next);
  } else {
    flow = run_thumb(first, machine, distance);
  }
  return {flow, next, address + distance};
}

}  // namespace calltape::unwind::arm
