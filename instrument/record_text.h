// The assembler directives that define records. Each hook is an asm statement that defines its own, so that
// the record is copied, moved and discarded with the code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "instrument/plan.h"
#include "instrument/target.h"

namespace calltape::instrument {

// How one compiler spells the parts of an asm template that it fills in.
struct AsmSyntax {
  std::string_view escaped;  // Characters that need `escape` before them to stand for themselves.
  char escape;               // '%' or '$'.
  std::string function;      // The symbol of the function that holds the hook.
  std::string callee;        // The callee's symbol without @PLT. For Hook::kCheckedOut.
  std::string unique;        // Expands to a number that no other asm statement of the unit has.

  [[nodiscard]] std::string literal(std::string_view text) const;
  // A local symbol of this statement alone.
  [[nodiscard]] std::string label(std::string_view role) const;
};

// Stands for a name where only letters and digits will do.
std::string name_hash(std::string_view name);

// What depends on the instructions of a hook.
struct HookPlace {
  std::string hook;                  // A symbol.
  std::string keeps_record;          // Where a relocation may be added to the function's code.
  std::string frame_offset = "0";    // An expression.
  std::string guard_distance = "0";  // The same.
  uint8_t guard_opcode = 0;
};

// For the end of a hook's template.
std::string site_record_text(const Target& target, const FunctionModel& function, const Site& site,
                             const AsmSyntax& syntax, const HookPlace& place);

// Top-level assembly, with no escapes, that lists an ordinary function as left to the optimiser.
std::string left_inline_text(const Target& target, std::string_view name, const SourceLocation& location,
                             abi::InlineReason reason);

// Puts `text` wherever `placeholder` is.
std::string filled_in(std::string pattern, std::string_view placeholder, std::string_view text);

// The template of the early pass's marker: a volatile asm statement with no operands and no instructions.
inline constexpr std::string_view kAgainMarkerText = "# calltape: body";

}  // namespace calltape::instrument
