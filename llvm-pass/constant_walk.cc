#include "llvm-pass/constant_walk.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <map>
#include <vector>

namespace calltape::llvm_pass {
namespace {

using llvm::Constant;
using llvm::dyn_cast;

// Past these limits a function is walked once more, with unknown arguments. They bound time and stack.
constexpr size_t kMostArgumentLists = 64;
constexpr unsigned kDeepestNesting = 16;

// Here and below, null stands for a value that is not known.
using Arguments = std::vector<Constant*>;

class ModuleWalk {
 public:
  ModuleWalk(llvm::Module& module, ConstantTests tests) : tests_(tests) {
    for (llvm::Function& function : module) {
      if (!function.isDeclaration() && (!function.isDiscardableIfUnused() || function.hasAddressTaken())) {
        pending_.push_back(&function);
      }
    }
  }

  llvm::DenseSet<const llvm::CallBase*> run() && {
    while (!pending_.empty()) {
      llvm::Function* function = pending_.back();
      pending_.pop_back();
      result_of(*function, Arguments(function->arg_size()));
    }
    return std::move(reached_);
  }

  // Follows a call that can run, and returns its result.
  Constant* follow(llvm::CallBase& call, Arguments arguments) {
    if (call.getIntrinsicID() == llvm::Intrinsic::is_constant) {
      if (tests_ == ConstantTests::kEitherWay) return nullptr;
      const bool constant = tests_ == ConstantTests::kAsIfInlined && arguments[0] != nullptr;
      return llvm::ConstantInt::getBool(call.getType(), constant);
    }
    auto* callee = dyn_cast<llvm::Function>(call.getCalledOperand());
    if (callee == nullptr) return nullptr;
    if (callee->isIntrinsic()) {
      const bool foldable =
          !llvm::is_contained(arguments, nullptr) && llvm::canConstantFoldCallTo(&call, callee);
      return foldable ? llvm::ConstantFoldCall(&call, callee, arguments) : nullptr;
    }
    if (callee->isDeclaration()) {
      reached_.insert(&call);
      return nullptr;
    }
    const auto& known = results_[callee];
    if (depth_ == kDeepestNesting || callee->isInterposable() ||
        call.getFunctionType() != callee->getFunctionType() ||
        (known.size() >= kMostArgumentLists && !known.contains(arguments))) {
      pending_.push_back(callee);
      return nullptr;
    }
    arguments.resize(callee->arg_size());
    for (const llvm::Argument& parameter : callee->args()) {
      if (parameter.hasByValAttr()) arguments[parameter.getArgNo()] = nullptr;
    }
    return result_of(*callee, arguments);
  }

 private:
  Constant* result_of(llvm::Function& function, const Arguments& arguments);

  const ConstantTests tests_;
  std::vector<llvm::Function*> pending_;
  std::map<const llvm::Function*, std::map<Arguments, Constant*>> results_;
  llvm::DenseSet<const llvm::CallBase*> reached_;
  unsigned depth_ = 0;
};

// One pass over the blocks that can run. What goes round a loop is unknown.
class FunctionWalk {
 public:
  FunctionWalk(ModuleWalk& module_walk, llvm::Function& function, const Arguments& arguments)
      : module_walk_(module_walk), function_(function) {
    for (const llvm::Argument& parameter : function.args())
      values_[&parameter] = arguments[parameter.getArgNo()];
  }

  // Returns the function's result.
  Constant* run() && {
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function_)) {
      if (can_run(*block)) walk(*block);
      done_.insert(block);
    }
    return results_.empty() || !llvm::all_equal(results_) ? nullptr : results_.front();
  }

 private:
  [[nodiscard]] bool can_run(const llvm::BasicBlock& block) const {
    if (block.isEntryBlock()) return true;
    return llvm::any_of(llvm::predecessors(&block), [&](const llvm::BasicBlock* from) {
      return taken_.contains({from, &block}) || (!done_.contains(from) && may_be_entered_later(from, block));
    });
  }

  // Whether a block that comes later can run although `block` has not. Only a jump into a loop allows that,
  // so this searches backwards for a way to `from` that avoids `block`.
  [[nodiscard]] bool may_be_entered_later(const llvm::BasicBlock* from, const llvm::BasicBlock& block) const {
    llvm::DenseSet<const llvm::BasicBlock*> seen = {&block};
    std::vector<const llvm::BasicBlock*> pending = {from};
    while (!pending.empty()) {
      const llvm::BasicBlock* later = pending.back();
      pending.pop_back();
      if (!seen.insert(later).second) continue;
      for (const llvm::BasicBlock* earlier : llvm::predecessors(later)) {
        if (taken_.contains({earlier, later})) return true;
        if (!done_.contains(earlier)) pending.push_back(earlier);
      }
    }
    return false;
  }

  void walk(llvm::BasicBlock& block) {
    for (llvm::Instruction& instruction : block) {
      Constant* value = evaluate(instruction);
      if (value != nullptr && !llvm::isa<llvm::UndefValue>(value)) values_[&instruction] = value;
    }
    llvm::Instruction* terminator = block.getTerminator();
    if (const auto* exit = dyn_cast<llvm::ReturnInst>(terminator);
        exit != nullptr && exit->getNumOperands() == 1) {
      results_.push_back(known(exit->getReturnValue()));
    }
    if (const llvm::BasicBlock* only = only_successor(*terminator)) {
      taken_.insert({&block, only});
      return;
    }
    for (const llvm::BasicBlock* successor : llvm::successors(&block)) taken_.insert({&block, successor});
  }

  [[nodiscard]] const llvm::BasicBlock* only_successor(llvm::Instruction& terminator) const {
    if (auto* branch = dyn_cast<llvm::BranchInst>(&terminator);
        branch != nullptr && branch->isConditional()) {
      const auto* condition = llvm::dyn_cast_or_null<llvm::ConstantInt>(known(branch->getCondition()));
      return condition != nullptr ? branch->getSuccessor(condition->isZero() ? 1 : 0) : nullptr;
    }
    if (auto* choice = dyn_cast<llvm::SwitchInst>(&terminator)) {
      const auto* value = llvm::dyn_cast_or_null<llvm::ConstantInt>(known(choice->getCondition()));
      return value != nullptr ? choice->findCaseValue(value)->getCaseSuccessor() : nullptr;
    }
    return nullptr;
  }

  [[nodiscard]] Constant* known(llvm::Value* value) const {
    auto* constant = dyn_cast<Constant>(value);
    return constant != nullptr ? constant : values_.lookup(value);
  }

  [[nodiscard]] Arguments known(llvm::User::op_range operands) const {
    Arguments values;
    for (llvm::Value* operand : operands) values.push_back(known(operand));
    return values;
  }

  Constant* evaluate(llvm::Instruction& instruction) {
    if (auto* call = dyn_cast<llvm::CallBase>(&instruction))
      return module_walk_.follow(*call, known(call->args()));
    if (auto* phi = dyn_cast<llvm::PHINode>(&instruction)) return evaluate_phi(*phi);
    if (instruction.getType()->isVoidTy() || instruction.isEHPad() ||
        llvm::isa<llvm::AllocaInst>(instruction) ||
        !llvm::all_of(instruction.operands(), [this](llvm::Value* operand) { return known(operand); })) {
      return nullptr;
    }
    return fold_instruction(instruction, known(instruction.operands()));
  }

  [[nodiscard]] Constant* evaluate_phi(llvm::PHINode& phi) const {
    Arguments incoming;
    for (llvm::BasicBlock* from : phi.blocks()) {
      if (!done_.contains(from)) return nullptr;
      if (taken_.contains({from, phi.getParent()}))
        incoming.push_back(known(phi.getIncomingValueForBlock(from)));
    }
    return incoming.empty() || !llvm::all_equal(incoming) ? nullptr : incoming.front();
  }

  ModuleWalk& module_walk_;
  llvm::Function& function_;
  llvm::DenseMap<const llvm::Value*, Constant*> values_;
  llvm::DenseSet<const llvm::BasicBlock*> done_;
  llvm::DenseSet<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> taken_;
  std::vector<Constant*> results_;
};

Constant* ModuleWalk::result_of(llvm::Function& function, const Arguments& arguments) {
  // A recursive call finds the entry, and in it an unknown result.
  const auto [entry, is_new] = results_[&function].try_emplace(arguments, nullptr);
  if (is_new) {
    ++depth_;
    entry->second = FunctionWalk(*this, function, arguments).run();
    --depth_;
  }
  return entry->second;
}

}  // namespace

llvm::DenseSet<const llvm::CallBase*> reachable_external_calls(llvm::Module& module, ConstantTests tests) {
  return ModuleWalk(module, tests).run();
}

}  // namespace calltape::llvm_pass
