#include "llvm-pass/tail_calls.h"

#include <llvm/CodeGen/Analysis.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "instrument/plan.h"
#include "llvm-pass/target.h"

namespace calltape::llvm_pass {
namespace {

using llvm::dyn_cast;
using llvm::isa;

bool is_x86(const llvm::CallBase& call) {
  return target_of(*call.getModule()).convention() == instrument::Convention::kX86;
}

// The arguments that x86-64 pushes. On other processors the frame has room for them.
std::vector<const llvm::Value*> stack_arguments(const llvm::CallBase& call) {
  if (!is_x86(call)) return {};
  int integer_registers = target_of(*call.getModule()).processor->argument_registers;
  int vector_registers = 8;
  std::vector<const llvm::Value*> on_stack;
  for (const llvm::Use& argument : call.args()) {
    const llvm::Type* type = argument->getType();
    bool fits = false;
    if (!type->isX86_FP80Ty() && !call.isByValArgument(argument.getOperandNo())) {
      int& registers = type->isIntOrPtrTy() ? integer_registers : vector_registers;
      const int needed = type->isIntegerTy(128) ? 2 : 1;
      fits = registers >= needed;
      if (fits) registers -= needed;
    }
    if (!fits) on_stack.push_back(argument);
  }
  return on_stack;
}

// Errs towards false: a call that is taken for a plain one becomes one, while the reader copes with the
// reverse.
bool cannot_be_a_jump(const llvm::CallBase& call, const llvm::TargetMachine& target) {
  const llvm::Function& caller = *call.getFunction();
  if (const llvm::Triple& triple = target.getTargetTriple(); triple.isARM() || triple.isThumb()) {
    // The oldest Thumb, as on Cortex-M0, has no jump that reaches far enough.
    const llvm::TargetSubtargetInfo& features = *target.getSubtargetImpl(caller);
    if (features.checkFeatures("+thumb-mode") && !features.checkFeatures("+v8m")) return true;
  }
  // Arguments on the stack must fit where the caller's own are.
  const llvm::DataLayout& sizes = caller.getParent()->getDataLayout();
  uint64_t most_room = 0;
  for (const llvm::Argument& argument : caller.args()) {
    llvm::Type* type = argument.hasByValAttr() ? argument.getParamByValType() : argument.getType();
    const uint64_t words =
        llvm::divideCeil(sizes.getTypeAllocSize(type).getKnownMinValue(), sizes.getPointerSize());
    most_room += words > 1 ? 2 * words : words;  // With padding.
  }
  const uint64_t least_needed = llvm::count_if(
      call.args(), [](const llvm::Use& argument) { return argument->getType()->isIntOrPtrTy(); });
  return least_needed >
         std::max<uint64_t>(most_room, target_of(*caller.getParent()).processor->argument_registers);
}

bool may_make_tail_calls(const llvm::Function& function) {
  return instrument::may_make_tail_calls(function.getName()) && !function.hasOptNone() &&
         !function.getFnAttribute("disable-tail-calls").getValueAsBool();
}

// Before a ThinLTO link at -O1, no pass has marked tail calls yet. Without variables on the stack, one will.
bool is_tail_candidate(const llvm::CallInst& call) {
  if (isa<llvm::IntrinsicInst>(call) || call.isInlineAsm() || call.isNoTailCall()) return false;
  const llvm::Function& caller = *call.getFunction();
  return call.isTailCall() || (llvm::none_of(llvm::instructions(caller), llvm::IsaPred<llvm::AllocaInst>) &&
                               !caller.callsFunctionThatReturnsTwice());
}

// Whether a block does nothing but return one of its phi nodes, or nothing.
bool only_returns(const llvm::ReturnInst& exit) {
  const llvm::Value* result = exit.getReturnValue();
  return llvm::all_of(*exit.getParent(), [&](const llvm::Instruction& instruction) {
    return &instruction == &exit || isa<llvm::PHINode>(instruction) || instruction.isDebugOrPseudoInst() ||
           instruction.isLifetimeStartOrEnd() ||
           (&instruction == result && isa<llvm::BitCastInst>(instruction));
  });
}

bool returns_result_of_last_call(const llvm::BasicBlock& block, const llvm::ReturnInst& exit) {
  const auto* branch = dyn_cast<llvm::BranchInst>(block.getTerminator());
  if (branch == nullptr || branch->isConditional()) return false;
  const llvm::Instruction* last = branch->getPrevNode();
  while (last != nullptr && (last->isLifetimeStartOrEnd() || last->isDebugOrPseudoInst()))
    last = last->getPrevNode();
  const auto* call = llvm::dyn_cast_or_null<llvm::CallInst>(last);
  if (call == nullptr) return false;
  const llvm::Value* result = exit.getReturnValue();
  if (const auto* cast = llvm::dyn_cast_or_null<llvm::BitCastInst>(result)) result = cast->getOperand(0);
  if (result != nullptr) result = result->DoPHITranslation(exit.getParent(), &block);
  const bool same = result == nullptr || result == call || isa<llvm::UndefValue>(result) ||
                    result == call->getReturnedArgOperand();
  return same && is_tail_candidate(*call);
}

}  // namespace

void unshare_returns(llvm::Function& function) {
  if (!may_make_tail_calls(function)) return;
  for (llvm::BasicBlock& block : llvm::make_early_inc_range(function)) {
    auto* exit = dyn_cast<llvm::ReturnInst>(block.getTerminator());
    if (exit == nullptr || block.isEntryBlock() || !only_returns(*exit)) continue;
    for (llvm::BasicBlock* predecessor : llvm::to_vector(llvm::predecessors(&block))) {
      if (returns_result_of_last_call(*predecessor, *exit)) {
        llvm::FoldReturnIntoUncondBranch(exit, &block, predecessor);
      }
    }
    if (llvm::pred_empty(&block) && !block.hasAddressTaken()) block.eraseFromParent();
  }
}

bool will_be_tail_call(const llvm::CallBase& call, const llvm::TargetMachine& target) {
  if (call.isMustTailCall()) return true;
  const llvm::Function& caller = *call.getFunction();
  const auto* plain_call = dyn_cast<llvm::CallInst>(&call);
  if (plain_call == nullptr || !may_make_tail_calls(caller) || !llvm::isInTailCallPosition(call, target) ||
      !is_tail_candidate(*plain_call)) {
    return false;
  }
  // A function that returns a struct in memory has to put its address in rax afterwards. LLVM makes no jump
  // on ARM or SPARC either.
  if (caller.hasStructRetAttr() && !target.getTargetTriple().isAArch64()) return false;
  const llvm::CallingConv::ID convention = call.getCallingConv();
  if (convention != llvm::CallingConv::C && convention != llvm::CallingConv::Fast) return true;
  if (!is_x86(call)) return !cannot_be_a_jump(call, target);
  // A jump cannot push arguments. It can pass on those that the caller got on the stack.
  return llvm::all_of(stack_arguments(call), llvm::IsaPred<llvm::Argument>);
}

bool has_stack_arguments(const llvm::CallBase& call) {
  return call.getCallingConv() == llvm::CallingConv::Win64 || !stack_arguments(call).empty();
}

}  // namespace calltape::llvm_pass
