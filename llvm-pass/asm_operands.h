// Builds the asm statement of a hook.
#pragma once

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>

#include "instrument/record_text.h"

namespace calltape::llvm_pass {

class AsmOperands {
 public:
  // An output comes before all inputs. Each returns how the template refers to the operand.
  std::string add_output(llvm::StringRef constraint) { return add(constraint, ""); }

  std::string add_input(llvm::StringRef constraint, llvm::Value* value, llvm::StringRef modifier = "") {
    values_.push_back(value);
    return add(constraint, modifier);
  }

  // Symbols are operands, since LTO renames them. `callee` may be null.
  instrument::AsmSyntax add_symbols(llvm::StringRef constraint, llvm::Function& function,
                                    llvm::Value* callee) {
    instrument::AsmSyntax syntax{"$", '$', add_input(constraint, &function, ":c"), "", "${:uid}"};
    if (callee == nullptr) return syntax;
    // LLVM 19's LTO crashes on any use of an ifunc other than a call.
    syntax.callee = llvm::isa<llvm::GlobalIFunc>(callee->stripPointerCastsAndAliases())
                        ? syntax.literal(callee->getName().ltrim('\1'))
                        : add_input(constraint, callee, ":c");
    return syntax;
  }

  void add_clobber(std::string_view name) { add("~{" + std::string(name) + "}", ""); }

  // A statement with side effects.
  llvm::CallInst* create(llvm::IRBuilderBase& builder, const std::string& text, llvm::Type* result) const {
    llvm::SmallVector<llvm::Type*> types;
    for (const llvm::Value* value : values_) types.push_back(value->getType());
    auto* assembly = llvm::InlineAsm::get(llvm::FunctionType::get(result, types, /*isVarArg=*/false), text,
                                          llvm::join(constraints_, ","), /*hasSideEffects=*/true);
    llvm::CallInst* statement = builder.CreateCall(assembly, values_);
    statement->setDoesNotThrow();
    return statement;
  }

 private:
  std::string add(llvm::StringRef constraint, llvm::StringRef modifier) {
    constraints_.push_back(constraint.str());
    return "${" + std::to_string(constraints_.size() - 1) + modifier.str() + "}";
  }

  std::vector<std::string> constraints_;
  std::vector<llvm::Value*> values_;
};

}  // namespace calltape::llvm_pass
