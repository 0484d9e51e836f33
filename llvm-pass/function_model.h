// Describes an optimised function in the terms of instrument/plan.h.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "instrument/plan.h"
#include "llvm-pass/source_facts.h"

namespace llvm {
class BasicBlock;
class Function;
class Instruction;
class TargetMachine;
class Value;
}  // namespace llvm

namespace calltape::llvm_pass {

// What an operation of the model stands for.
struct Origin {
  llvm::Instruction* instruction;
  llvm::Value* byte_count = nullptr;  // Of a kBulk operation. It may be the instruction's own result.
  const SourceFacts::Signature* signature = nullptr;  // Of a chosen callee whose values are recorded.
};

struct ModelledFunction {
  instrument::FunctionModel model;
  // In step with the model's blocks, and with their operations.
  std::vector<llvm::BasicBlock*> blocks;
  std::vector<std::vector<Origin>> origins;
};

// Whether this module's definition of the function has hooks, or is about to get them.
bool gets_hooks(const llvm::Function& function);

// What the models of one module's functions share.
struct ModelContext {
  const llvm::TargetMachine& target;
  const SourceFacts& facts;
  SourceMap sources;
  std::map<const llvm::Function*, std::optional<instrument::ShortBody>> short_bodies = {};
};

std::vector<ModelledFunction> model_functions(std::span<llvm::Function* const> functions,
                                              ModelContext& context);

// LLVM 19 prints such a name with escapes that its assembler does not read, so no hook can refer to it.
inline bool has_quote(std::string_view symbol) { return symbol.find('"') != std::string_view::npos; }

}  // namespace calltape::llvm_pass
