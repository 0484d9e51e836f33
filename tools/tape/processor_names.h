// What messages and views call a processor.
#pragma once

#include <string>

#include "runtime/core/processor.h"

namespace calltape {

inline std::string name_of(runtime::Machine machine) {
  switch (machine) {
    case runtime::Machine::kHppa:
      return "hppa";
    case runtime::Machine::kArm:
      return "ARM";
    case runtime::Machine::kSparc64:
      return "sparc64";
    case runtime::Machine::kX86_64:
      return "x86-64";
    case runtime::Machine::kAarch64:
      return "aarch64";
    default:
      return "ELF machine " + std::to_string(static_cast<int>(machine));
  }
}

// As "hppa (32-bit, big-endian)".
inline std::string describe(const runtime::Processor& processor) {
  return name_of(processor.machine) + " (" + std::to_string(8 * processor.pointer_bytes) + "-bit, " +
         (processor.big_endian ? "big" : "little") + "-endian)";
}

}  // namespace calltape
