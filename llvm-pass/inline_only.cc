#include "llvm-pass/inline_only.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "llvm-pass/constant_walk.h"
#include "llvm-pass/indirect_calls.h"
#include "llvm-pass/marks.h"

namespace calltape::llvm_pass {
namespace {

using abi::InlineReason;
using llvm::dyn_cast;
using CallSet = llvm::DenseSet<const llvm::CallBase*>;

constexpr llvm::StringLiteral kErrorAttribute = "dontcall-error";
constexpr llvm::StringLiteral kWarningAttribute = "dontcall-warn";

// Follows values that must become constants back to their sources, and leaves to the optimiser each kept
// function that they pass through.
class ConstantDemand {
 public:
  void demand(llvm::Value* value, InlineReason reason) {
    pending_.emplace_back(value, Scope::kCallers);
    while (!pending_.empty()) {
      const auto step = pending_.back();
      pending_.pop_back();
      if (!llvm::isa<llvm::Constant>(step.first) && seen_.insert(step).second) {
        follow(*step.first, step.second, reason);
      }
    }
  }

  void release_all() {
    for (const auto& [function, reason] : crossed_) {
      if (stage(*function) != Stage::kKept) continue;
      leave_inline(*function, reason);
      reveal_pointers(*function);
    }
  }

 private:
  // Inside a function whose result is wanted, parameters matter only for the call that wants it.
  enum Scope : uint8_t { kCallers, kOneCall };

  void follow(llvm::Value& value, Scope scope, InlineReason reason) {
    if (auto* parameter = dyn_cast<llvm::Argument>(&value)) {
      if (scope == kCallers) follow_to_callers(*parameter, reason);
      return;
    }
    auto* instruction = dyn_cast<llvm::Instruction>(&value);
    if (instruction == nullptr) return;
    for (llvm::Value* operand : instruction->operands()) pending_.emplace_back(operand, scope);
    if (auto* phi = dyn_cast<llvm::PHINode>(instruction)) {
      for (llvm::BasicBlock* from : phi->blocks()) demand_branches(*from, scope);
    }
    auto* call = dyn_cast<llvm::CallBase>(instruction);
    llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee == nullptr || callee->isDeclaration()) return;
    crossed_.insert({callee, reason});
    for (llvm::BasicBlock& block : *callee) {
      if (llvm::isa<llvm::ReturnInst>(block.getTerminator()))
        pending_.emplace_back(block.getTerminator(), kOneCall);
    }
  }

  void follow_to_callers(llvm::Argument& parameter, InlineReason reason) {
    llvm::Function& function = *parameter.getParent();
    // Any other function is also compiled on its own, with unknown arguments.
    if (!function.isDiscardableIfUnused()) return;
    crossed_.insert({&function, reason});
    for (llvm::User* user : function.users()) {
      auto* call = dyn_cast<llvm::CallBase>(user);
      if (call != nullptr && call->getCalledFunction() == &function) {
        pending_.emplace_back(call->getArgOperand(parameter.getArgNo()), kCallers);
      }
    }
  }

  // The conditions that decide whether a block is reached.
  void demand_branches(llvm::BasicBlock& block, Scope scope) {
    for (llvm::BasicBlock* earlier : llvm::inverse_depth_first(&block)) {
      llvm::Instruction* terminator = earlier->getTerminator();
      if (llvm::isa<llvm::BranchInst, llvm::SwitchInst>(terminator)) pending_.emplace_back(terminator, scope);
    }
  }

  llvm::MapVector<llvm::Function*, InlineReason> crossed_;
  std::vector<std::pair<llvm::Value*, Scope>> pending_;
  llvm::DenseSet<std::pair<llvm::Value*, uint8_t>> seen_;
};

bool takes_only_immediates(const llvm::InlineAsm::ConstraintInfo& constraint) {
  return llvm::all_of(constraint.Codes, [](llvm::StringRef code) {
    return code == "^Ws" || (code.size() == 1 && llvm::StringRef("insEFIJKLMNOeZ").contains(code));
  });
}

void demand_immediates(llvm::CallBase& statement, ConstantDemand& constants) {
  unsigned operand = 0;
  for (const auto& constraint :
       llvm::cast<llvm::InlineAsm>(statement.getCalledOperand())->ParseConstraints()) {
    if (!constraint.hasArg()) continue;
    if (takes_only_immediates(constraint)) {
      constants.demand(statement.getArgOperand(operand), InlineReason::kAsmImmediate);
    }
    ++operand;
  }
}

bool is_constant_test(const llvm::Instruction& instruction) {
  const auto* intrinsic = dyn_cast<llvm::IntrinsicInst>(&instruction);
  return intrinsic != nullptr && intrinsic->getIntrinsicID() == llvm::Intrinsic::is_constant;
}

// Has the optimiser decide the branches on the way to a call that must not remain.
void demand_removal(llvm::CallBase& call, ConstantDemand& constants) {
  const bool tests_constants = llvm::any_of(llvm::instructions(call.getFunction()), is_constant_test);
  for (llvm::BasicBlock* earlier : llvm::inverse_depth_first(call.getParent())) {
    llvm::Instruction* terminator = earlier->getTerminator();
    if (earlier != call.getParent() && llvm::isa<llvm::BranchInst, llvm::SwitchInst>(terminator)) {
      constants.demand(terminator,
                       tests_constants ? InlineReason::kConstantTest : InlineReason::kMustNotCall);
    }
  }
}

// Functions that are only called here, and for all we know are defined nowhere.
std::vector<llvm::Function*> possibly_missing_functions(llvm::Module& module) {
  const llvm::TargetLibraryInfoImpl library{llvm::Triple(module.getTargetTriple())};
  std::vector<llvm::Function*> functions;
  for (llvm::Function& function : module) {
    llvm::LibFunc known{};
    if (function.isDeclaration() && function.hasExternalLinkage() && !function.isIntrinsic() &&
        !function.use_empty() && !function.hasAddressTaken() && !library.getLibFunc(function, known) &&
        !is_marker(*llvm::cast<llvm::Instruction>(function.user_back()))) {
      functions.push_back(&function);
    }
  }
  return functions;
}

bool is_called(const llvm::Function& function, const CallSet& calls) {
  return llvm::any_of(function.users(),
                      [&](const llvm::User* user) { return calls.contains(dyn_cast<llvm::CallBase>(user)); });
}

void allow_to_be_missing(llvm::Function& function) {
  function.setLinkage(llvm::Function::ExternalWeakLinkage);
  function.setDSOLocal(!function.hasDefaultVisibility());
  function.removeFnAttr(kErrorAttribute);
  function.removeFnAttr(kWarningAttribute);
}

bool uses_constant_tests(const llvm::Module& module) {
  return llvm::any_of(module, [](const llvm::Function& function) {
    return function.getIntrinsicID() == llvm::Intrinsic::is_constant && !function.use_empty();
  });
}

void settle_missing_functions(llvm::Module& module, ConstantDemand& constants) {
  const std::vector<llvm::Function*> candidates = possibly_missing_functions(module);
  if (candidates.empty()) return;
  const CallSet possible = reachable_external_calls(module, ConstantTests::kEitherWay);
  const bool tests_matter = uses_constant_tests(module);
  const auto reachable = [&](ConstantTests tests) {
    return tests_matter ? reachable_external_calls(module, tests) : possible;
  };
  const CallSet if_inlined = reachable(ConstantTests::kAsIfInlined);
  const CallSet if_kept = reachable(ConstantTests::kAsIfNotInlined);

  for (llvm::Function* function : candidates) {
    if (!is_called(*function, possible)) {
      allow_to_be_missing(*function);
      continue;
    }
    // One that takes arguments is the general case of a macro with a shortcut for constants, and exists.
    const bool is_link_error = function->arg_empty() && !is_called(*function, if_inlined);
    if (!is_link_error && !function->hasFnAttribute(kErrorAttribute)) continue;
    for (llvm::User* user : function->users()) {
      auto* call = llvm::cast<llvm::CallBase>(user);
      // A call that never runs still refers to the function, unless a constant test removes it.
      if (if_kept.contains(call) || !possible.contains(call)) demand_removal(*call, constants);
    }
  }
}

}  // namespace

void release_inline_only(llvm::Module& module) {
  if (llvm::none_of(module, [](const llvm::Function& function) { return stage(function) == Stage::kKept; })) {
    return;
  }
  std::vector<llvm::CallBase*> statements;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = dyn_cast<llvm::CallBase>(&instruction);
      if (call != nullptr && call->isInlineAsm()) statements.push_back(call);
    }
  }
  ConstantDemand constants;
  for (llvm::CallBase* statement : statements) demand_immediates(*statement, constants);
  settle_missing_functions(module, constants);
  constants.release_all();
}

}  // namespace calltape::llvm_pass
