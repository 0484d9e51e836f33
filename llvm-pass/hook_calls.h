// Builds the hooks of instrument/hook_call.h.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "instrument/hook_call.h"

namespace calltape::llvm_pass {

class HookCalls {
 public:
  HookCalls(llvm::Function& function, const instrument::FunctionModel& model, llvm::IRBuilderBase& builder);

  // `value` is the hook's HookOperand::kValue, or the callee of a kCheckedOut. Returns the hook's result.
  llvm::Value* emit(const instrument::Site& site, llvm::Value* value, llvm::Value* size);

  // Once all hooks are emitted, links the blocks of the conditional ones into the function, and makes sure
  // that it has a frame.
  void finish();

 private:
  struct Conditional {
    llvm::Instruction* place;  // Its operand is the condition.
    llvm::BasicBlock* hook;
  };

  llvm::Value* operand(instrument::HookOperand which, const instrument::Site& site, llvm::Value* value,
                       llvm::Value* size);
  llvm::Value* call_by_assembly(const instrument::Site& site, llvm::Value* callee,
                                llvm::ArrayRef<llvm::Value*> arguments);
  llvm::Value* call_portably(const instrument::Site& site, llvm::Value* callee,
                             llvm::SmallVector<llvm::Value*> arguments);

  llvm::Function& function_;
  const instrument::FunctionModel& model_;
  llvm::IRBuilderBase& builder_;
  const instrument::Target target_;
  llvm::IntegerType* const word_;
  std::vector<Conditional> conditionals_;
};

}  // namespace calltape::llvm_pass
