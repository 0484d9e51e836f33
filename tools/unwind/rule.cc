#include "tools/unwind/rule.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

namespace calltape::unwind {
namespace {

// Expressions can loop.
constexpr int kMostSteps = 256;

int64_t as_signed(uint64_t value, const Abi& abi) {
  return abi.word_size == 8 ? static_cast<int64_t>(value) : static_cast<int32_t>(value);
}

std::optional<uint64_t> combine(uint8_t code, uint64_t left, uint64_t right, const Abi& abi) {
  const int64_t signed_left = as_signed(left, abi);
  const int64_t signed_right = as_signed(right, abi);
  switch (code) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_div:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? -left : signed_left / signed_right;
    case DW_OP_mod:
      return right == 0 ? std::nullopt : std::optional(left % right);
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_xor:
      return left ^ right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_shra:
      return signed_left >> std::min<uint64_t>(right, 63);
    case DW_OP_eq:
      return left == right;
    case DW_OP_ne:
      return left != right;
    case DW_OP_lt:
      return signed_left < signed_right;
    case DW_OP_le:
      return signed_left <= signed_right;
    case DW_OP_gt:
      return signed_left > signed_right;
    case DW_OP_ge:
      return signed_left >= signed_right;
    default:
      return std::nullopt;
  }
}

class Evaluator {
 public:
  Evaluator(const Registers& registers, const StackMemory& memory, std::optional<uint64_t> frame_address)
      : registers_(registers), memory_(memory), frame_address_(frame_address) {}

  Evaluation run(const Expression& expression) {
    for (int steps = 0; next_ < expression.size(); ++steps) {
      if (steps == kMostSteps || !perform(expression[next_++])) return {std::nullopt, missing_address_};
    }
    return {depth_ == 0 ? std::nullopt : std::optional(stack_[depth_ - 1])};
  }

 private:
  bool push(std::optional<uint64_t> value, uint64_t offset = 0) {
    if (!value || depth_ == std::size(stack_)) return false;
    stack_[depth_++] = memory_.abi().wrap(*value + offset);
    return true;
  }

  uint64_t pop() { return stack_[--depth_]; }

  bool pick(uint64_t index) { return index < depth_ && push(stack_[depth_ - 1 - index]); }

  // Moves the top entry below the `count - 1` others.
  bool rotate(size_t count) {
    if (depth_ < count) return false;
    std::rotate(stack_ + depth_ - count, stack_ + depth_ - 1, stack_ + depth_);
    return true;
  }

  bool load(uint64_t address, uint64_t size) {
    if (size == 0 || size > 8) return false;
    if (push(memory_.number_at(address, size))) return true;
    missing_address_ = address;
    return false;
  }

  bool perform(const Operation& operation) {
    switch (operation.code) {
      case DW_OP_bregx:
        return push(registers_.get(operation.register_number), operation.operand);
      case DW_OP_call_frame_cfa:
        return push(frame_address_, operation.operand);
      case DW_OP_constu:
        return push(operation.operand);
      case DW_OP_dup:
        return pick(0);
      case DW_OP_over:
        return pick(1);
      case DW_OP_pick:
        return pick(operation.operand);
      case DW_OP_swap:
        return rotate(2);
      case DW_OP_rot:
        return rotate(3);
      case DW_OP_skip:
        next_ = operation.operand;
        return true;
      case DW_OP_nop:
        return true;
      default:
        return depth_ > 0 && perform_on(operation, pop());
    }
  }

  bool perform_on(const Operation& operation, uint64_t top) {
    switch (operation.code) {
      case DW_OP_deref:
        return load(top, memory_.abi().word_size);
      case DW_OP_deref_size:
        return load(top, operation.operand);
      case DW_OP_plus_uconst:
        return push(top, operation.operand);
      case DW_OP_drop:
        return true;
      case DW_OP_neg:
        return push(-top);
      case DW_OP_not:
        return push(~top);
      case DW_OP_abs:
        return push(as_signed(top, memory_.abi()) < 0 ? -top : top);
      case DW_OP_bra:
        if (top != 0) next_ = operation.operand;
        return true;
      default:
        return depth_ > 0 && push(combine(operation.code, pop(), top, memory_.abi()));
    }
  }

  const Registers& registers_;
  const StackMemory& memory_;
  std::optional<uint64_t> frame_address_;
  std::optional<uint64_t> missing_address_;
  uint64_t stack_[16];
  size_t depth_ = 0;
  size_t next_ = 0;
};

}  // namespace

Expression register_plus(unsigned number, int64_t offset) {
  return {{DW_OP_bregx, static_cast<uint8_t>(number), static_cast<uint64_t>(offset)}};
}

Expression loaded_from(Expression address) {
  if (!address.empty()) address.push_back({DW_OP_deref});
  return address;
}

Expression saved_at(int64_t offset_from_frame_address) {
  return loaded_from({{DW_OP_call_frame_cfa, 0, static_cast<uint64_t>(offset_from_frame_address)}});
}

std::span<const std::byte> StackMemory::bytes_from(uint64_t address) const {
  std::span<const std::byte> longest;
  for (const MemoryBlock& block : blocks_) {
    const uint64_t offset = address - block.address;
    if (offset < block.bytes.size() && block.bytes.size() - offset > longest.size())
      longest = block.bytes.subspan(offset);
  }
  return longest;
}

std::optional<uint64_t> StackMemory::number_at(uint64_t address, unsigned size) const {
  const std::span<const std::byte> bytes = bytes_from(address);
  if (bytes.size() < size) return std::nullopt;
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), size);
  return value;
}

Evaluation evaluate(const Expression& expression, const Registers& registers, const StackMemory& memory,
                    std::optional<uint64_t> frame_address) {
  return Evaluator(registers, memory, frame_address).run(expression);
}

}  // namespace calltape::unwind
