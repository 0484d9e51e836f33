#include "tools/unwind/registers.h"

#include <cstring>

#include "tools/unwind/abi.h"

namespace calltape::unwind {
namespace {

constexpr uint8_t kSkip = UINT8_MAX;

// `order` gives the register in each word.
Registers x64_registers(std::span<const std::byte> bytes, std::span<const uint8_t> order) {
  Registers registers;
  for (size_t index = 0; index < order.size() && (index + 1) * 8 <= bytes.size(); ++index) {
    uint64_t value = 0;
    std::memcpy(&value, &bytes[index * 8], 8);
    if (order[index] != kSkip) registers.set(order[index], value);
  }
  return registers;
}

// Both ARMs store their registers in the order of their numbers, here after `skip` words.
Registers numbered_registers(std::span<const std::byte> bytes, size_t word_size, size_t skip, unsigned last) {
  Registers registers;
  for (unsigned number = 0; number <= last && (skip + number + 1) * word_size <= bytes.size(); ++number) {
    uint64_t value = 0;
    std::memcpy(&value, &bytes[(skip + number) * word_size], word_size);
    registers.set(number, value);
  }
  return registers;
}

}  // namespace

Registers registers_from_signal_context(Processor processor, std::span<const std::byte> bytes) {
  static constexpr uint8_t kOrder[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
  switch (processor) {
    case Processor::kX86_64:
      return x64_registers(bytes, kOrder);
    case Processor::kArm:
      return numbered_registers(bytes, 4, 3, arm::kCpsr);
    case Processor::kAarch64:
      return numbered_registers(bytes, 8, 1, aarch64::kPc);
    default:
      return {};
  }
}

Registers registers_from_ptrace(Processor processor, std::span<const std::byte> bytes) {
  static constexpr uint8_t kOrder[] = {15, 14, 13, 12, 6, 3,     11, 10,    9,     8,
                                       0,  2,  1,  4,  5, kSkip, 16, kSkip, kSkip, 7};
  switch (processor) {
    case Processor::kX86_64:
      return x64_registers(bytes, kOrder);
    case Processor::kArm:
      return numbered_registers(bytes, 4, 0, arm::kCpsr);
    case Processor::kAarch64:
      return numbered_registers(bytes, 8, 0, aarch64::kPc);
    default:
      return {};
  }
}

uint64_t perf_register_mask(Processor processor) {
  switch (processor) {
    case Processor::kX86_64:
      return 0xff01ff;  // All but the flags and the segments.
    case Processor::kArm:
      return 0xffff;
    case Processor::kAarch64:
      return 0x1ffffffff;
    default:
      return 0;
  }
}

Registers registers_from_perf(Processor processor, std::span<const uint64_t> values) {
  static constexpr uint8_t kOrder[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
  switch (processor) {
    case Processor::kX86_64:
      return x64_registers(std::as_bytes(values), kOrder);
    case Processor::kArm:
      return numbered_registers(std::as_bytes(values), 8, 0, arm::kPc);
    case Processor::kAarch64:
      return numbered_registers(std::as_bytes(values), 8, 0, aarch64::kPc);
    default:
      return {};
  }
}

}  // namespace calltape::unwind
