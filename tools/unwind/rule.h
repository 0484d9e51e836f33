// How to get a caller's registers from those of a frame. Every method gives its answer in this form.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tools/unwind/abi.h"
#include "tools/unwind/unwind.h"

namespace calltape::unwind {

// One step of a DWARF expression. The operand of a branch is the index of its target.
struct Operation {
  uint8_t code;
  uint8_t register_number = 0;  // For DW_OP_bregx, which stands for all that read a register.
  uint64_t operand = 0;

  bool operator==(const Operation&) const = default;
};

// Gives a value, not a location. An empty one has no value.
using Expression = absl::InlinedVector<Operation, 3>;

Expression register_plus(unsigned number, int64_t offset);
Expression loaded_from(Expression address);
Expression saved_at(int64_t offset_from_frame_address);

struct Rule {
  struct Restore {
    unsigned number;
    Expression value;
  };

  Method method;
  Expression frame_address;
  Expression return_address;
  std::vector<Restore> restores =
      {};  // Other registers stay, but the stack pointer becomes the frame address.
  bool outermost = false;
  bool signal = false;  // The caller made no call, but was interrupted.
};

// The copied memory of a thread.
class StackMemory {
 public:
  StackMemory(std::span<const MemoryBlock> blocks, const Abi& abi) : blocks_(blocks), abi_(abi) {}

  // From the address to the end of its block.
  [[nodiscard]] std::span<const std::byte> bytes_from(uint64_t address) const;
  [[nodiscard]] std::optional<uint64_t> number_at(uint64_t address, unsigned size) const;
  [[nodiscard]] const Abi& abi() const { return abi_; }

 private:
  std::span<const MemoryBlock> blocks_;
  const Abi& abi_;
};

struct Evaluation {
  std::optional<uint64_t> value;
  std::optional<uint64_t> missing_address = {};  // If it failed for want of memory.
};

Evaluation evaluate(const Expression& expression, const Registers& registers, const StackMemory& memory,
                    std::optional<uint64_t> frame_address);

}  // namespace calltape::unwind
