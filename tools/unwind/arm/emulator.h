// Runs the ARM and Thumb instructions that prologues and epilogues consist of. Others are taken to leave the
// stack pointer and the saved registers alone.
#pragma once

#include <cstdint>

#include "tools/elf/elf_file.h"
#include "tools/unwind/machine.h"

namespace calltape::unwind::arm {

enum class Flow : uint8_t {
  kNext,    // Also for all else that has a condition, which is taken to fail.
  kBranch,  // A jump with a condition.
  kCall,
  kJump,
  kReturn,  // The machine's pc has the return address.
  kStop,    // An indirect jump or a trap, or no code.
};

struct Ran {
  Flow flow;
  uint64_t next;    // The following instruction.
  uint64_t target;  // Of a jump or branch.
};

// Addresses are odd in Thumb code. An IT block counts as one instruction.
Ran run_instruction(const ElfFile& file, uint64_t address, Machine& machine);

// `mask` has a bit for each register.
void pop_registers(uint32_t mask, Machine& machine);

}  // namespace calltape::unwind::arm
