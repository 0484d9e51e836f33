// Builds the statements of a hook.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/hook_text.h"

namespace calltape::gcc_plugin {

struct HookOperands {
  tree value = NULL_TREE;  // What instrument::hook_value() asks for.
  tree size = NULL_TREE;   // The second value of Hook::kMemory.
  tree token = NULL_TREE;  // Receives the result of Hook::kIndirect.
  std::string_view callee;
  location_t location = UNKNOWN_LOCATION;
};

// For the current function.
class HookBuilder {
 public:
  explicit HookBuilder(const instrument::FunctionModel& function);

  void append(gimple_seq& statements, const instrument::Site& site, const HookOperands& operands) const;

 private:
  [[nodiscard]] gasm* build(const instrument::Site& site, const HookOperands& operands) const;

  const instrument::FunctionModel& function_;
  instrument::AsmSyntax syntax_;
  tree frame_;
  std::map<int, tree> register_variables_;  // The widest local variable that is tied to each register.
};

}  // namespace calltape::gcc_plugin
