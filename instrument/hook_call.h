// A hook on any processor but x86-64: a call that the plugin builds from the compiler's own operations, and
// an asm statement that defines the site's record.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "instrument/record_text.h"

namespace calltape::instrument {

// All are unsigned and as wide as a pointer.
enum class HookOperand : uint8_t {
  kZero,
  kFrame,
  kValue,           // The work counter, an indirect call's target or its hook's result, or a Piece's value.
  kSize,            // Of a Piece.
  kCapture,         // The same.
  kCalleeState,     // The address of the unit's abi::CalleeState for the callee, which starts as 0.
  kCalleeUntraced,  // On Linux, that state is not kTraced. On bare metal, the weak traced_marker() is null.
  kEnoughWork       // kValue is at least the site's smallest_charge.
};

struct HookCall {
  std::string_view routine;
  std::vector<HookOperand> arguments;         // After the site.
  std::optional<HookOperand> condition = {};  // The hook is skipped if this is 0.
  bool has_result = false;
};
HookCall hook_call(const Target& target, const Site& site);

// For Convention::kPortable: the template of a volatile asm statement that puts the site in the register
// `output`.
std::string load_site_text(const Target& target, const FunctionModel& function, const Site& site,
                           const AsmSyntax& syntax, std::string_view output);

// For Convention::kAarch64: the template of a volatile asm statement that makes the call. The arguments go in
// the first of these registers and the result comes in the second. All are overwritten, and so are the flags.
std::string aarch64_call_text(const Target& target, const FunctionModel& function, const Site& site,
                              const AsmSyntax& syntax);
inline constexpr std::array<std::string_view, 7> kAarch64Registers = {"x15", "x14", "x13", "x12",
                                                                      "x16", "x17", "x30"};

// On bare metal, a symbol that is defined if the function with this name is traced and cannot be replaced.
std::string traced_marker(std::string_view name);
// Its definition, for the template of the function's enter hook.
std::string traced_marker_text(std::string_view name);

}  // namespace calltape::instrument
