#include "llvm-pass/indirect_calls.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "llvm-pass/marks.h"

namespace calltape::llvm_pass {
namespace {

constexpr llvm::StringLiteral kPointerMarker = "# calltape: pointer";

std::vector<llvm::CallBase*> indirect_calls(llvm::Function& function) {
  std::vector<llvm::CallBase*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call != nullptr && call->isIndirectCall()) calls.push_back(call);
  }
  return calls;
}

// Without the front end, only a global variable has a name.
std::string name_in_ir(const llvm::CallBase& call) {
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(call.getCalledOperand());
  if (load == nullptr) return "";
  const auto* global =
      llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(load->getPointerOperand()));
  if (global == nullptr) return "";
  return global->getName().str() + (global->getValueType()->isArrayTy() ? "[]" : "");
}

// The names that the front end saw at a position. Each instance of a template has its own.
llvm::ArrayRef<std::string> names_at(const SourceFacts::Position& position, llvm::StringRef function,
                                     const SourceFacts& facts) {
  const auto [first, last] = facts.pointers.equal_range(position);
  if (first == last) return {};
  const auto own = std::find_if(first, last, [&](const auto& at) { return at.second.function == function; });
  return (own != last ? own : first)->second.names;
}

// For calls that cannot be paired with names, because Clang dropped or repeated some.
std::string any_of(llvm::ArrayRef<std::string> names) {
  std::vector<std::string> distinct;
  for (const std::string& name : names) {
    if (!llvm::is_contained(distinct, name)) distinct.push_back(name);
  }
  return llvm::join(distinct, " or ");
}

}  // namespace

void name_pointers(llvm::Function& function, const SourceFacts& facts, SourceMap& sources) {
  std::map<SourceFacts::Position, std::vector<llvm::CallBase*>> calls_at;
  for (llvm::CallBase* call : indirect_calls(function)) {
    SourceFacts::Position position;
    if (const llvm::DILocation* place = call->getDebugLoc()) {
      position = {path_key(sources.file(place->getFile()).spelling), place->getLine(), place->getColumn()};
    }
    calls_at[position].push_back(call);
  }
  if (calls_at.empty()) return;

  const Identity owner = identity(function);
  for (const auto& [position, calls] : calls_at) {
    const llvm::ArrayRef<std::string> names = names_at(position, owner.name, facts);
    for (size_t index = 0; index < calls.size(); ++index) {
      llvm::CallBase* call = calls[index];
      std::string name = names.size() == calls.size() ? names[index] : any_of(names);
      if (name.empty()) name = name_in_ir(*call);
      set_pointer_site(*call, {name, sources.location(call->getDebugLoc(), owner.location)});
    }
  }
}

void hide_pointers(llvm::Function& function) {
  for (llvm::CallBase* call : indirect_calls(function)) {
    llvm::Value* pointer = call->getCalledOperand();
    auto* type = llvm::FunctionType::get(pointer->getType(), {pointer->getType()}, /*isVarArg=*/false);
    auto* copy = llvm::IRBuilder<>(call).CreateCall(llvm::InlineAsm::get(type, kPointerMarker, "=r,0", false),
                                                    {pointer});
    copy->setDoesNotAccessMemory();
    copy->setDoesNotThrow();
    copy->addFnAttr(llvm::Attribute::WillReturn);
    call->setCalledOperand(copy);
    PointerSite site = *pointer_site(*call);
    site.hidden = true;
    set_pointer_site(*call, site);
  }
}

void reveal_pointers(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* copy = llvm::dyn_cast<llvm::CallInst>(&instruction);
    const auto* assembly =
        copy != nullptr ? llvm::dyn_cast<llvm::InlineAsm>(copy->getCalledOperand()) : nullptr;
    if (assembly == nullptr || assembly->getAsmString() != kPointerMarker) continue;
    copy->replaceAllUsesWith(copy->getArgOperand(0));
    copy->eraseFromParent();
  }
}

}  // namespace calltape::llvm_pass
