#include "llvm-pass/insert_hooks.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "instrument/hook_text.h"
#include "instrument/values.h"
#include "llvm-pass/asm_operands.h"
#include "llvm-pass/function_model.h"
#include "llvm-pass/hook_calls.h"
#include "llvm-pass/marks.h"
#include "llvm-pass/tail_calls.h"
#include "llvm-pass/target.h"
#include "llvm-pass/values.h"

namespace calltape::llvm_pass {
namespace {

using instrument::Hook;
using instrument::HookValue;
using instrument::Site;
using llvm::Attribute;

class HookInserter {
 public:
  HookInserter(llvm::Function& function, ModelledFunction modelled, bool intel_syntax)
      : function_(function),
        modelled_(std::move(modelled)),
        intel_syntax_(intel_syntax),
        builder_(function.getContext()),
        target_(target_of(*function.getParent())),
        word_(builder_.getIntNTy(target_.processor->pointer_bits)),
        calls_(function, modelled_.model, builder_) {}

  void run() && {
    const instrument::Plan plan = instrument::make_plan(target_, modelled_.model);
    llvm::BasicBlock& entry = function_.getEntryBlock();
    if (plan.counts_work) {
      builder_.SetInsertPoint(&entry, entry.begin());
      work_ = builder_.CreateAlloca(word_);
    }
    for (size_t block = 0; block < plan.blocks.size(); ++block) {
      for (size_t index = 0; index < plan.blocks[block].operations.size(); ++index) {
        hook_operation(modelled_.origins[block][index], modelled_.model.blocks[block].operations[index],
                       plan.blocks[block].operations[index]);
      }
      if (plan.blocks[block].work != 0) {
        move_to_start(*modelled_.blocks[block]);
        add_work(llvm::ConstantInt::get(word_, plan.blocks[block].work));
      }
      if (const std::optional<Site>& site = plan.blocks[block].charge) {
        move_to_start(*modelled_.blocks[block]);
        charge(*site);
      }
    }
    if (!modelled_.model.signature.empty()) hook_value_markers();
    move_to_start(entry);
    // Without a line, the hook belongs to the prologue, and a breakpoint on the function comes after it.
    builder_.SetCurrentDebugLocation({});
    emit(plan.enter);
    if (work_ != nullptr) builder_.CreateStore(llvm::ConstantInt::get(word_, 0), work_);
    calls_.finish();
    if (work_ == nullptr) return;
    llvm::DominatorTree dominators(function_);
    llvm::PromoteMemToReg({work_}, dominators);
  }

 private:
  void move_to_start(llvm::BasicBlock& block) {
    builder_.SetInsertPoint(&block,
                            block.isEntryBlock() ? start_of_body(function_) : block.getFirstInsertionPt());
  }

  void hook_value_markers() {
    for (llvm::Instruction& instruction : llvm::instructions(function_)) {
      if (const std::optional<ReadPiece> piece = marked_piece(instruction)) {
        builder_.SetInsertPoint(&instruction);
        emit_values({*piece});
      }
    }
  }

  void emit_values(const std::vector<ReadPiece>& pieces, std::string_view callee = "") {
    for (const auto& [capture, place, value, size] : pieces) {
      emit(instrument::value_site(capture, place, callee), value, size);
    }
  }

  void hook_operation(const Origin& origin, const instrument::Operation& operation,
                      const instrument::OperationPlan& hooks) {
    llvm::Instruction& instruction = *origin.instruction;
    builder_.SetInsertPoint(&instruction);
    auto* valued_call = origin.signature != nullptr ? llvm::cast<llvm::CallBase>(&instruction) : nullptr;
    if (valued_call != nullptr)
      emit_values(read_arguments(builder_, *valued_call, *origin.signature), operation.name);
    if (auto* exit = llvm::dyn_cast<llvm::ReturnInst>(&instruction);
        exit != nullptr && !modelled_.model.signature.empty()) {
      emit_values(read_result(builder_, *exit, modelled_.model.signature));
    }
    llvm::Value* token = nullptr;
    for (const Site& site : hooks.before) {
      if (site.hook == Hook::kCharge) {
        charge(site);
      } else if (site.hook == Hook::kIndirect || site.hook == Hook::kCheckedOut) {
        token = emit(site, llvm::cast<llvm::CallBase>(instruction).getCalledOperand()->stripPointerCasts());
      } else {
        emit(site);
      }
    }
    const bool counts_bytes = origin.byte_count != nullptr && work_ != nullptr;
    if (!hooks.after && !counts_bytes) return;
    for (llvm::Instruction* next : continuations(instruction)) {
      builder_.SetInsertPoint(next);
      builder_.SetCurrentDebugLocation(instruction.getDebugLoc());
      if (valued_call != nullptr)
        emit_values(read_result(builder_, *valued_call, operation.signature), operation.name);
      if (hooks.after) emit(*hooks.after, token);
      if (counts_bytes) {
        llvm::Value* bytes = builder_.CreateZExtOrTrunc(origin.byte_count, word_);
        add_work(builder_.CreateLShr(bytes, instrument::kBulkShift));
      }
    }
  }

  // The instructions that run next when this one ends without an exception, and at no other time.
  static std::vector<llvm::Instruction*> continuations(llvm::Instruction& instruction) {
    if (!instruction.isTerminator()) return {instruction.getNextNode()};
    std::vector<llvm::Instruction*> starts;
    for (unsigned edge = 0; edge < instruction.getNumSuccessors(); ++edge) {
      llvm::BasicBlock* successor = instruction.getSuccessor(edge);
      if (successor->isEHPad()) continue;
      if (successor->getSinglePredecessor() == nullptr)
        successor = llvm::SplitKnownCriticalEdge(&instruction, edge);
      starts.push_back(&*successor->getFirstInsertionPt());
    }
    return starts;
  }

  void charge(const Site& site) {
    emit(site, builder_.CreateLoad(word_, work_));
    builder_.CreateStore(llvm::ConstantInt::get(word_, 0), work_);
  }

  void add_work(llvm::Value* amount) {
    builder_.CreateStore(builder_.CreateAdd(builder_.CreateLoad(word_, work_), amount), work_);
  }

  // The canonical frame address. Each hook asks anew, so that it folds into the hook's own `lea`. After an
  // LTO link the optimiser would share one value and hold it in a register, but it leaves convergent calls.
  llvm::Value* frame_address() {
    llvm::CallInst* slot =
        builder_.CreateIntrinsic(llvm::Intrinsic::addressofreturnaddress, {builder_.getPtrTy()}, {});
    slot->setConvergent();
    return builder_.CreateConstGEP1_32(builder_.getInt8Ty(), slot, sizeof(uint64_t));
  }

  // `value` is the hook's HookValue, or the callee of a kCheckedOut.
  llvm::Value* emit(const Site& site, llvm::Value* value = nullptr, llvm::Value* size = nullptr) {
    if (target_.convention() != instrument::Convention::kX86) return calls_.emit(site, value, size);
    const HookValue value_kind = instrument::hook_value(site.hook);
    const bool has_output = value_kind == HookValue::kRaxInOut;
    AsmOperands operands;
    llvm::SmallVector<llvm::Type*> results;
    const auto add_result = [&](const std::string& constraint) {
      operands.add_output(constraint);
      results.push_back(builder_.getPtrTy());
    };
    if (has_output) add_result("={rax}");
    // As results that nothing uses, they take the back end a fraction of the time that clobbers would.
    for (const std::string_view name : instrument::hook_clobbers(site.hook))
      add_result("=&{" + std::string(name) + "}");
    const std::string frame = operands.add_input("*m", frame_address());
    instrument::X86Syntax syntax{
        operands.add_symbols(kX86Symbol, function_, site.hook == Hook::kCheckedOut ? value : nullptr)};
    syntax.load_frame = "leaq " + frame + ",%r10";
    if (value_kind != HookValue::kNone) syntax.value = operands.add_input(has_output ? "0" : "r", value);
    const bool reads_memory = value_kind == HookValue::kTwoRegisters;
    if (reads_memory) {
      syntax.size = operands.add_input("r", size);
      operands.add_clobber("memory");
    }
    operands.add_clobber("flags");

    std::string text = instrument::hook_text(target_, modelled_.model, site, syntax);
    // LLVM prints the operands in AT&T syntax too, but does not tell an external assembler.
    if (intel_syntax_) text = ".att_syntax\n" + text + "\t.intel_syntax noprefix";
    llvm::CallInst* statement =
        operands.create(builder_, text, llvm::StructType::get(builder_.getContext(), results));
    statement->addParamAttr(
        0, Attribute::get(builder_.getContext(), Attribute::ElementType, builder_.getInt8Ty()));
    statement->setOnlyAccessesInaccessibleMemory();
    if (reads_memory) admit_reading(*statement);
    return has_output ? builder_.CreateExtractValue(statement, 0) : nullptr;
  }

  llvm::Function& function_;
  const ModelledFunction modelled_;
  const bool intel_syntax_;
  llvm::IRBuilder<> builder_;
  const instrument::Target target_;
  llvm::IntegerType* const word_;
  HookCalls calls_;
  llvm::AllocaInst* work_ = nullptr;
};

// For the back end, and for the optimiser that runs again after an LTO link.
void protect_hooks(llvm::Function& function) {
  set_stage(function, Stage::kHooked);
  function.addFnAttr(Attribute::NoRedZone);
  function.removeFnAttr(Attribute::AlwaysInline);
  function.addFnAttr(Attribute::NoInline);
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    // The flatten attribute must not reach hooked functions of other files.
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction))
      call->removeFnAttr(Attribute::AlwaysInline);
  }
}

// Gives the function a name that its hooks can spell, and everyone else an alias with the old one.
void rename_for_hooks(llvm::Function& function) {
  auto* alias = llvm::GlobalAlias::create(function.getLinkage(), "", &function);
  alias->setVisibility(function.getVisibility());
  alias->setDSOLocal(function.isDSOLocal());
  alias->takeName(&function);
  function.setName("calltape.quoted");
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
  function.replaceUsesWithIf(alias, [](const llvm::Use& use) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    return call != nullptr ? !call->isInlineAsm()
                           : !llvm::isa<llvm::GlobalAlias, llvm::BlockAddress>(use.getUser());
  });
}

std::unique_ptr<llvm::TargetMachine> create_target(const llvm::Module& module) {
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(module.getTargetTriple(), error);
  if (target == nullptr) {
    module.getContext().emitError("calltape: " + error);
    return nullptr;
  }
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      module.getTargetTriple(), "", "", llvm::TargetOptions(), kDefaultRelocation));
}

void hook_functions(llvm::Module& module, std::span<llvm::Function* const> functions,
                    const SourceFacts& facts) {
  const std::unique_ptr<llvm::TargetMachine> target = create_target(module);
  if (target == nullptr) return;
  const bool intel_syntax = target->getMCAsmInfo()->getAssemblerDialect() != 0;
  ModelContext context{*target, facts, SourceMap(module, facts)};
  for (llvm::Function* function : functions) unshare_returns(*function);
  std::vector<ModelledFunction> models = model_functions(functions, context);
  for (size_t index = 0; index < functions.size(); ++index) {
    HookInserter(*functions[index], std::move(models[index]), intel_syntax).run();
    protect_hooks(*functions[index]);
  }
  for (llvm::Function* function : functions) {
    if (has_quote(function->getName())) rename_for_hooks(*function);
  }
  // An untraced function has the side effects of the traced ones that it calls.
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) admit_side_effects(function);
  }
}

}  // namespace

void insert_hooks(llvm::Module& module) {
  std::vector<llvm::Function*> functions;
  for (llvm::Function& function : module) {
    if (gets_hooks(function) && stage(function) != Stage::kHooked) functions.push_back(&function);
  }
  const SourceFacts facts = read_facts(module);
  if (!functions.empty()) hook_functions(module, functions, facts);
  erase_markers(module);
  erase_facts(module);
  // The records have them now, and they would slow the back end down.
  if (facts.own_lines) llvm::StripDebugInfo(module);
}

}  // namespace calltape::llvm_pass
