// What an x86-64 instruction does to the flow of control. Zydis decodes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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
};

Instruction decode(std::string_view code, uint64_t address);

}  // namespace calltape::unwind::x64
