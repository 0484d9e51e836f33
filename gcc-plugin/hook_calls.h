// Builds the hooks of instrument/hook_call.h.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/hook_call.h"

namespace calltape::gcc_plugin {

struct HookOperands {
  tree value = NULL_TREE;  // See instrument::HookOperand::kValue.
  tree size = NULL_TREE;   // The second value of Hook::kMemory.
  tree token = NULL_TREE;  // Receives the result of Hook::kIndirect.
  std::string_view callee;
  location_t location = UNKNOWN_LOCATION;
};

// For the current function.
class HookCalls {
 public:
  explicit HookCalls(const instrument::FunctionModel& function) : function_(function) {}

  void append(gimple_seq& statements, const instrument::Site& site, const instrument::AsmSyntax& syntax,
              const HookOperands& operands);

  // Once all statements are in the function, gives each conditional hook a block of its own.
  void finish();

 private:
  struct Conditional {
    gimple* place;
    tree condition;
    gimple_seq hook;
  };

  const instrument::FunctionModel& function_;
  std::vector<Conditional> conditionals_;
};

}  // namespace calltape::gcc_plugin
