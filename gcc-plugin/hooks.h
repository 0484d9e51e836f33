// Builds the statements of a hook.
#pragma once

#include "gcc-plugin/gcc.h"
#include "gcc-plugin/hook_calls.h"
#include "instrument/hook_text.h"

namespace calltape::gcc_plugin {

// For the current function.
class HookBuilder {
 public:
  explicit HookBuilder(const instrument::FunctionModel& function);

  void append(gimple_seq& statements, const instrument::Site& site, const HookOperands& operands);

  // Once all statements are in the function.
  void finish() { calls_.finish(); }

 private:
  [[nodiscard]] gasm* build_x86(const instrument::Site& site, const HookOperands& operands) const;

  const instrument::FunctionModel& function_;
  instrument::X86Syntax syntax_{};
  HookCalls calls_;
  tree frame_;
  std::map<int, tree> register_variables_;  // The widest local variable that is tied to each register.
};

}  // namespace calltape::gcc_plugin
