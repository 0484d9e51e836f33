// What an x86-64 instruction does to the flow of control and to the stack. Zydis decodes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tools/unwind/machine.h"

namespace calltape::unwind::x64 {

constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa";
constexpr size_t kLongestInstruction = 15;

enum class Flow : uint8_t {
  kNext,
  kNop,
  kCall,
  kJump,
  kBranch,  // A conditional jump.
  kReturn,
  kStop,  // It traps, or is no instruction.
};

struct Instruction {
  uint8_t length = 1;
  Flow flow = Flow::kStop;
  std::optional<uint64_t> target = {};  // Of a direct call or jump.
  std::optional<uint64_t> slot = {};    // Of one through a pointer at a fixed address.
  std::optional<uint64_t> table = {};   // A fixed address that it takes or indexes.
  bool adds_registers = false;          // As the code of a switch does to an entry of its table.
};

Instruction decode(std::string_view code, uint64_t address);

class Emulator {
 public:
  explicit Emulator(Origins& origins) : machine(origins, kAbi) {}

  // Runs the first instruction of `code`. A call returns at once. `next` is the distance to the instruction
  // that is run after it, which shows whether a branch was taken.
  void run(std::string_view code, uint64_t next);

  Machine machine;

 private:
  bool in_probe_ = false;
};

}  // namespace calltape::unwind::x64
