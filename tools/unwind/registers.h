// The registers of a thread on one of the processors whose stacks can be unwound.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/core/processor.h"

namespace calltape::unwind {

// The stacks of any but x86-64, ARM and aarch64 have no frames, and say why.
using Processor = runtime::Machine;

// Numbered as in DWARF:
//   x86-64   rax rdx rcx rbx rsi rdi rbp rsp r8-r15, 16 rip
//   ARM      r0-r15, 16 cpsr
//   aarch64  x0-x30, 31 sp, 32 pc
class Registers {
 public:
  static constexpr unsigned kCount = 33;

  [[nodiscard]] std::optional<uint64_t> get(uint64_t number) const {
    if (number >= kCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }

  // No value makes the register unknown.
  void set(unsigned number, std::optional<uint64_t> value) {
    values_.at(number) = value.value_or(0);
    known_ = (known_ & ~(uint64_t{1} << number)) | uint64_t{value.has_value()} << number;
  }

 private:
  std::array<uint64_t, kCount> values_{};
  uint64_t known_ = 0;
};

// Each of these leaves unknown what its input is too short for, and everything on another processor.

// From a signal handler's `uc_mcontext`.
Registers registers_from_signal_context(Processor processor, std::span<const std::byte> bytes);

// From what PTRACE_GETREGSET gives for NT_PRSTATUS, which is also `pr_reg` in a core file.
Registers registers_from_ptrace(Processor processor, std::span<const std::byte> bytes);

// The `sample_regs_user` to ask perf for, and the registers from the values that it then gives.
uint64_t perf_register_mask(Processor processor);
Registers registers_from_perf(Processor processor, std::span<const uint64_t> values);

}  // namespace calltape::unwind
