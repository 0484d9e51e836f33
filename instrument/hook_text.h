// The inline assembly of a hook on x86-64. Each statement calls a hidden routine of the runtime.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "instrument/record_text.h"

namespace calltape::instrument {

struct X86Syntax : AsmSyntax {
  std::string load_frame = {};  // An instruction that puts the canonical frame address in r10.
  std::string value = {};       // The 64-bit register of HookValue::kAnyRegister.
  std::string size = {};        // The second one of HookValue::kTwoRegisters.
  std::string begin_att = {};   // Switches the assembler to AT&T syntax after load_frame, if it is not in it.
  std::string end_att = {};     // Switches it back.
};

// The value that a hook takes. All but kWord and kMemory also take the frame address.
enum class HookValue : uint8_t {
  kNone,
  kAnyRegister,   // Read only: the work counter for kCharge, the token for kIndirectBack, the kWord.
  kTwoRegisters,  // The address and size for kMemory, which must be declared to read memory.
  kRaxInOut       // kIndirect takes the target in rax and leaves there the token for kIndirectBack.
};
HookValue hook_value(Hook hook);

// The registers that a hook overwrites, besides the flags and kRaxInOut. It touches no memory of the program,
// but it calls, so the function must not use the red zone.
std::vector<std::string_view> hook_clobbers(Hook hook);

// The template of a volatile asm statement for one site.
std::string hook_text(const Target& target, const FunctionModel& function, const Site& site,
                      const X86Syntax& syntax);

}  // namespace calltape::instrument
