#include "llvm-pass/hook_calls.h"

#include <llvm/IR/DebugInfoMetadata.h>

#include "llvm-pass/asm_operands.h"
#include "llvm-pass/target.h"

namespace calltape::llvm_pass {
namespace {

using instrument::HookOperand;

llvm::Constant* byte_variable(llvm::Module& module, const std::string& name,
                              llvm::GlobalValue::LinkageTypes linkage) {
  llvm::Type* byte = llvm::Type::getInt8Ty(module.getContext());
  return module.getOrInsertGlobal(name, byte, [&] {
    llvm::Constant* zero =
        llvm::GlobalValue::isLocalLinkage(linkage) ? llvm::Constant::getNullValue(byte) : nullptr;
    return new llvm::GlobalVariable(module, byte, /*isConstant=*/false, linkage, zero, name);
  });
}

// For a function and each of its aliases.
std::string traced_markers_text(const llvm::GlobalValue& symbol) {
  std::string text;
  if (!symbol.hasLocalLinkage() && !symbol.isInterposable())
    text = instrument::traced_marker_text(symbol.getName().ltrim('\1'));
  for (const llvm::User* user : symbol.users()) {
    if (const auto* alias = llvm::dyn_cast<llvm::GlobalAlias>(user)) text += traced_markers_text(*alias);
  }
  return text;
}

// On ARM, a function that never returns does not even save its return address. It would then have the same
// frame address as its callees. An LTO link may yet find that any caller never returns.
bool may_get_no_frame(const llvm::Function& function, const instrument::FunctionModel& model) {
  const llvm::Module& module = *function.getParent();
  if (const llvm::Triple triple(module.getTargetTriple()); !triple.isARM() && !triple.isThumb()) return false;
  const auto returns = [](const llvm::BasicBlock& block) {
    return llvm::isa_and_nonnull<llvm::ReturnInst>(block.getTerminator());
  };
  const auto calls = [](const instrument::Block& block) {
    using Kind = instrument::Operation::Kind;
    return llvm::any_of(block.operations, [](const instrument::Operation& operation) {
      return operation.kind != Kind::kReturn && operation.kind != Kind::kAgainMarker;
    });
  };
  return llvm::none_of(function, returns) ||
         (module.getModuleFlag("EnableSplitLTOUnit") != nullptr && llvm::any_of(model.blocks, calls));
}

}  // namespace

HookCalls::HookCalls(llvm::Function& function, const instrument::FunctionModel& model,
                     llvm::IRBuilderBase& builder)
    : function_(function),
      model_(model),
      builder_(builder),
      target_(target_of(*function.getParent())),
      word_(builder.getIntNTy(target_.processor->pointer_bits)) {}

llvm::Value* HookCalls::emit(const instrument::Site& site, llvm::Value* value, llvm::Value* size) {
  const instrument::HookCall call = instrument::hook_call(target_, site);
  llvm::Value* condition = call.condition ? operand(*call.condition, site, value, size) : nullptr;
  std::optional<llvm::IRBuilderBase::InsertPointGuard> where_it_was;
  if (condition != nullptr) {
    if (condition->getType() == word_) condition = builder_.CreateIsNotNull(condition);
    conditionals_.push_back({builder_.Insert(new llvm::FreezeInst(condition)),
                             llvm::BasicBlock::Create(builder_.getContext(), "", &function_)});
    where_it_was.emplace(builder_);
    builder_.SetInsertPoint(conditionals_.back().hook);
  }
  llvm::SmallVector<llvm::Value*> arguments;
  for (const HookOperand which : call.arguments) {
    llvm::Value* argument = operand(which, site, value, size);
    arguments.push_back(argument->getType()->isPointerTy() ? builder_.CreatePtrToInt(argument, word_)
                                                           : builder_.CreateZExtOrTrunc(argument, word_));
  }
  llvm::Value* callee = site.hook == instrument::Hook::kCheckedOut ? value : nullptr;
  return target_.convention() == instrument::Convention::kAarch64 ? call_by_assembly(site, callee, arguments)
                                                                  : call_portably(site, callee, arguments);
}

llvm::Value* HookCalls::operand(HookOperand which, const instrument::Site& site, llvm::Value* value,
                                llvm::Value* size) {
  llvm::Module& module = *function_.getParent();
  llvm::Type* pointer = builder_.getPtrTy();
  const auto state = [&] {
    return byte_variable(module, "calltape.callee." + instrument::name_hash(site.name),
                         llvm::GlobalValue::PrivateLinkage);
  };
  switch (which) {
    case HookOperand::kZero:
      return llvm::ConstantInt::get(word_, 0);
    case HookOperand::kFrame:
      return target_.processor->frame_pointer_is_frame
                 ? builder_.CreateIntrinsic(llvm::Intrinsic::frameaddress, {pointer}, {builder_.getInt32(0)})
                 : builder_.CreateIntrinsic(llvm::Intrinsic::sponentry, {pointer}, {});
    case HookOperand::kValue:
      return value;
    case HookOperand::kSize:
      return size;
    case HookOperand::kCapture:
      return llvm::ConstantInt::get(word_, site.flags & abi::kCaptureMask);
    case HookOperand::kCalleeState:
      return state();
    case HookOperand::kCalleeUntraced:
      if (target_.bare_metal) {
        return builder_.CreateIsNull(byte_variable(module, instrument::traced_marker(site.name),
                                                   llvm::GlobalValue::ExternalWeakLinkage));
      }
      return builder_.CreateICmpNE(builder_.CreateLoad(builder_.getInt8Ty(), state(), /*isVolatile=*/true),
                                   builder_.getInt8(static_cast<uint8_t>(abi::CalleeState::kTraced)));
    case HookOperand::kEnoughWork:
      return builder_.CreateICmpUGE(value, llvm::ConstantInt::get(word_, site.smallest_charge));
  }
  llvm_unreachable("no such operand");
}

llvm::Value* HookCalls::call_by_assembly(const instrument::Site& site, llvm::Value* callee,
                                         llvm::ArrayRef<llvm::Value*> arguments) {
  const llvm::ArrayRef<std::string_view> registers = instrument::kAarch64Registers;
  AsmOperands operands;
  for (size_t index = 0; index < arguments.size(); ++index)
    operands.add_output("={" + std::string(registers[index]) + "}");
  for (size_t index = 0; index < arguments.size(); ++index)
    operands.add_input(std::to_string(index), arguments[index]);
  const instrument::AsmSyntax syntax = operands.add_symbols("S", function_, callee);
  // LLVM knows x30 only by its other name.
  for (const std::string_view name : registers.drop_front(arguments.size()))
    operands.add_clobber(name == "x30" ? "lr" : name);
  operands.add_clobber("cc");
  const std::string text = instrument::aarch64_call_text(target_, model_, site, syntax);
  if (arguments.size() == 1) return operands.create(builder_, text, word_);
  // A hook may read a value in memory, and set the state of a callee.
  operands.add_clobber("memory");
  return builder_.CreateExtractValue(operands.create(builder_, text, llvm::StructType::get(word_, word_)), 1);
}

llvm::Value* HookCalls::call_portably(const instrument::Site& site, llvm::Value* callee,
                                      llvm::SmallVector<llvm::Value*> arguments) {
  AsmOperands operands;
  const std::string output = operands.add_output("=r");
  const instrument::AsmSyntax syntax = operands.add_symbols("s", function_, callee);
  std::string text = instrument::load_site_text(target_, model_, site, syntax, output);
  if (target_.bare_metal && site.kind == abi::SiteKind::kEnter) text += traced_markers_text(function_);
  arguments.insert(arguments.begin(), operands.create(builder_, text, word_));

  const instrument::HookCall call = instrument::hook_call(target_, site);
  const llvm::SmallVector<llvm::Type*> parameters(arguments.size(), word_);
  llvm::FunctionCallee routine = function_.getParent()->getOrInsertFunction(
      call.routine, llvm::FunctionType::get(call.has_result ? word_ : builder_.getVoidTy(), parameters,
                                            /*isVarArg=*/false));
  llvm::cast<llvm::GlobalValue>(routine.getCallee())->setVisibility(llvm::GlobalValue::HiddenVisibility);
  llvm::CallInst* statement = builder_.CreateCall(routine, arguments);
  statement->setDoesNotThrow();
  // LTO may see the runtime's code, and LLVM then requires each call of it to have a place.
  if (llvm::DISubprogram* scope = function_.getSubprogram(); scope != nullptr && !statement->getDebugLoc())
    statement->setDebugLoc(llvm::DILocation::get(function_.getContext(), 0, 0, scope));
  // The frame must last as long as the hook, or a signal handler would seem to be called from the one above
  // it.
  statement->setTailCallKind(llvm::CallInst::TCK_NoTail);
  return statement;
}

void HookCalls::finish() {
  if (may_get_no_frame(function_, model_)) {
    llvm::IRBuilder<> start(&function_.getEntryBlock(), start_of_body(function_));
    start.CreateLoad(word_, start.CreateAlloca(word_), /*isVolatile=*/true);
  }
  if (conditionals_.empty()) return;
  // Outside the first block, a variable would be allocated at run time.
  llvm::BasicBlock& entry = function_.getEntryBlock();
  llvm::Instruction* first_other = &*llvm::find_if_not(
      entry, [](const llvm::Instruction& instruction) { return llvm::isa<llvm::AllocaInst>(instruction); });
  for (llvm::Instruction& instruction :
       llvm::make_early_inc_range(llvm::make_range(first_other->getIterator(), entry.end()))) {
    auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (variable != nullptr && variable->isStaticAlloca())
      variable->moveBefore(entry, first_other->getIterator());
  }
  for (const auto& [place, hook] : conditionals_) {
    llvm::BasicBlock* before = place->getParent();
    llvm::BasicBlock* after = before->splitBasicBlock(place);
    before->getTerminator()->eraseFromParent();
    llvm::BranchInst::Create(hook, after, place->getOperand(0), before);
    llvm::BranchInst::Create(after, hook);
    hook->moveBefore(after);
    place->eraseFromParent();
  }
}

}  // namespace calltape::llvm_pass
