// What unwinding needs to know of each processor's calling convention.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/unwind/registers.h"

namespace calltape::unwind {

// Registers have their DWARF numbers.
struct Abi {
  unsigned word_size;
  unsigned stack_pointer;
  unsigned pc;
  std::optional<unsigned> link_register;

  [[nodiscard]] constexpr uint64_t wrap(uint64_t value) const {
    return word_size == 8 ? value : value & UINT32_MAX;
  }
};

namespace x64 {
constexpr unsigned kRbp = 6, kRsp = 7, kRip = 16;
constexpr unsigned kCalleeSaved[] = {3, kRbp, 12, 13, 14, 15};
constexpr Abi kAbi{8, kRsp, kRip, std::nullopt};
}  // namespace x64

namespace arm {
constexpr unsigned kThumbFp = 7, kFp = 11, kSp = 13, kLr = 14, kPc = 15, kCpsr = 16;
constexpr uint64_t kThumbState = 1 << 5;  // In the cpsr.
constexpr Abi kAbi{4, kSp, kPc, kLr};
}  // namespace arm

namespace aarch64 {
constexpr unsigned kFp = 29, kLr = 30, kSp = 31, kPc = 32;
constexpr Abi kAbi{8, kSp, kPc, kLr};
}  // namespace aarch64

// Null for other processors.
constexpr const Abi* abi_of(Processor processor) {
  switch (processor) {
    case Processor::kX86_64:
      return &x64::kAbi;
    case Processor::kArm:
      return &arm::kAbi;
    case Processor::kAarch64:
      return &aarch64::kAbi;
    default:
      return nullptr;
  }
}

}  // namespace calltape::unwind
