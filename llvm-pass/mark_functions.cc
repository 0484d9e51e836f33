#include "llvm-pass/mark_functions.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "llvm-pass/indirect_calls.h"
#include "llvm-pass/marks.h"
#include "llvm-pass/source_facts.h"
#include "llvm-pass/values.h"

namespace calltape::llvm_pass {
namespace {

using instrument::Treatment;
using llvm::Attribute;

bool starts_with_any(llvm::StringRef name, std::initializer_list<llvm::StringRef> prefixes) {
  return llvm::any_of(prefixes, [&](llvm::StringRef prefix) { return name.starts_with(prefix); });
}

// The calls whose callee is defined in this module, with that definition.
std::vector<std::pair<llvm::CallBase*, llvm::Function*>> local_calls(llvm::Function& function) {
  std::vector<std::pair<llvm::CallBase*, llvm::Function*>> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call == nullptr) continue;
    auto* callee = llvm::dyn_cast<llvm::Function>(call->getCalledOperand()->stripPointerCastsAndAliases());
    if (callee != nullptr && !callee->isDeclaration()) calls.emplace_back(call, callee);
  }
  return calls;
}

// Hooks name an ifunc in their text, so the optimiser must not replace it with the function that it chooses.
void pin_choice(llvm::Function& resolver) {
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(resolver.getContext()), /*isVarArg=*/false);
  llvm::IRBuilder<>(&resolver.getEntryBlock(), start_of_body(resolver))
      .CreateCall(llvm::InlineAsm::get(type, "", "", /*hasSideEffects=*/true));
}

// A resolver runs during relocation, before hooks can. So do the functions that it calls: it gets untraced
// copies of them, and other callers keep the traced ones.
void exempt_ifunc_resolvers(llvm::Module& module) {
  std::vector<llvm::Function*> pending;
  for (llvm::GlobalIFunc& ifunc : module.ifuncs()) {
    llvm::Function* resolver = ifunc.getResolverFunction();
    if (resolver == nullptr || stage(*resolver) != Stage::kUnseen) continue;
    set_stage(*resolver, Stage::kSkipped);
    pin_choice(*resolver);
    pending.push_back(resolver);
  }
  llvm::DenseMap<llvm::Function*, llvm::Function*> copies;
  while (!pending.empty()) {
    llvm::Function* caller = pending.back();
    pending.pop_back();
    for (const auto& [call, callee] : local_calls(*caller)) {
      if (stage(*callee) != Stage::kUnseen || callee->isInterposable()) continue;
      llvm::Function*& copy = copies[callee];
      if (copy == nullptr) {
        llvm::ValueToValueMapTy unchanged;
        copy = llvm::CloneFunction(callee, unchanged);
        copy->setLinkage(llvm::Function::InternalLinkage);
        copy->setComdat(nullptr);
        set_stage(*copy, Stage::kSkipped);
        pending.push_back(copy);
      }
      call->setCalledOperand(copy);
    }
  }
}

bool is_thunk(llvm::StringRef name) { return starts_with_any(name, {"_ZTh", "_ZTv", "_ZTc"}); }

// A thunk has no hooks, so a function that was inlined into it would vanish from the trace.
void exempt_thunk(llvm::Function& thunk) {
  set_stage(thunk, Stage::kSkipped);
  for (const auto& [call, callee] : local_calls(thunk)) {
    if (!callee->hasFnAttribute(Attribute::AlwaysInline)) call->setIsNoInline();
  }
}

// The complete destructor of a class with virtual bases calls the variant that holds the body. It gets its
// own copy instead, as with GCC, so that one destruction counts once.
void absorb_base_destructor(llvm::Function& function) {
  if (!source_name(function.getName()).ends_with("D1Ev")) return;
  for (const auto& [call, callee] : local_calls(function)) {
    if (!are_destructor_variants(source_name(function.getName()), source_name(callee->getName()))) continue;
    llvm::InlineFunctionInfo unused;
    llvm::InlineFunction(*call, unused);
  }
}

bool is_compiler_helper(llvm::StringRef name) {
  return starts_with_any(name, {"__clang_call_terminate", "_ZTW", "__cfi_check", "__llvm_"}) ||
         name.contains(".__await_suspend_wrapper_");
}

// A naked function has no frame, and an interrupt handler no thread whose ring it could use.
bool can_hold_hooks(const llvm::Function& function) {
  return !function.hasFnAttribute(Attribute::Naked) &&
         function.getCallingConv() != llvm::CallingConv::X86_INTR;
}

// The best guess when there was no front end to ask.
bool is_ordinary_by_linkage(const llvm::Function& function) {
  const llvm::StringRef name = function.getName();
  if (function.hasComdat() || function.hasAvailableExternallyLinkage()) return false;
  if (!function.hasLocalLinkage()) return true;
  return !function.hasFnAttribute(Attribute::InlineHint) &&
         !function.hasFnAttribute(Attribute::AlwaysInline) &&
         !starts_with_any(name, {"_Z", "__cxx_", "_GLOBAL__", "__tls_init"}) && !name.contains(".omp");
}

using RuleAttributes = std::map<const llvm::Value*, std::vector<std::string>>;

// Takes our annotations out of the module, where they would keep their functions from being dropped.
RuleAttributes take_rule_attributes(llvm::Module& module) {
  RuleAttributes attributes;
  llvm::GlobalVariable* table = module.getNamedGlobal("llvm.global.annotations");
  if (table == nullptr) return attributes;
  std::vector<llvm::Constant*> others;
  for (llvm::Value* item : table->getInitializer()->operand_values()) {
    auto* entry = llvm::cast<llvm::Constant>(item);
    llvm::StringRef text;
    if (llvm::getConstantStringInfo(entry->getOperand(1), text) && text.consume_front(kAnnotationPrefix)) {
      attributes[entry->getOperand(0)->stripPointerCastsAndAliases()].push_back(text.str());
    } else {
      others.push_back(entry);
    }
  }
  if (attributes.empty()) return attributes;
  if (!others.empty()) {
    auto* type = llvm::ArrayType::get(others.front()->getType(), others.size());
    auto* rest = new llvm::GlobalVariable(module, type, /*isConstant=*/false, table->getLinkage(),
                                          llvm::ConstantArray::get(type, others));
    rest->setSection(table->getSection());
    rest->takeName(table);
  }
  table->eraseFromParent();
  for (const llvm::Function& function : module) function.removeDeadConstantUsers();
  return attributes;
}

// The optimiser drops a `new` together with its `delete`, unless they are plain calls.
void pin_chosen_allocations(llvm::Function& function, const SourceFacts& facts) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call != nullptr && call->hasFnAttr(Attribute::Builtin) &&
        facts.callees.contains(call->getCalledOperand()->getName().str())) {
      call->removeFnAttr(Attribute::Builtin);
    }
  }
}

class Marker {
 public:
  Marker(llvm::Module& module, const instrument::Selection& selection)
      : selection_(selection),
        facts_(read_facts(module)),
        sources_(module, facts_),
        attributes_(take_rule_attributes(module)) {
    for (const auto& [name, key] : facts_.attributes) attributes_[module.getFunction(name)].push_back(key);
  }

  void mark(llvm::Function& function) {
    const std::string name = source_name(function.getName()).str();
    if (is_thunk(name)) return exempt_thunk(function);
    const Identity source = identify(function, name);
    set_identity(function, source);
    // Also in a function that is skipped, since a traced one may inline it.
    name_pointers(function, facts_, sources_);

    if (!facts_.callees.empty()) pin_chosen_allocations(function, facts_);

    const bool ordinary =
        facts_.from_front_end ? facts_.ordinary.contains(name) : is_ordinary_by_linkage(function);
    instrument::FunctionFacts facts{name, source.location.file, ordinary, source.library,
                                    attributes_[&function]};
    const Treatment treatment = selection_.treatment(facts);
    if (selection_.says_short(facts)) set_said_short(function);
    if (treatment == Treatment::kSkip || !can_hold_hooks(function) ||
        is_compiler_helper(function.getName()) || llvm::is_contained(facts_.never_traced, name)) {
      return set_stage(function, Stage::kSkipped);
    }
    set_stage(function, Stage::kTraced);
    set_list_flags(function, selection_.list_flags(facts));
    // Such a function often takes a pointer so that it can be specialised for the target.
    if (function.hasFnAttribute(Attribute::AlwaysInline)) {
      if (treatment == Treatment::kKeep) leave_inline(function, abi::InlineReason::kAlwaysInline);
      return;
    }
    if (selection_.wants_values(facts)) mark_values(function, source);
    if (treatment == Treatment::kKeep) keep(function);
    // The user's inline functions are not kept, but their indirect calls are.
    facts.ordinary = !source.library;
    if (selection_.treatment(facts) == Treatment::kKeep) hide_pointers(function);
  }

 private:
  void mark_values(llvm::Function& function, const Identity& source) const {
    const auto found = facts_.signatures.find(function_key(source.name, source.location.line));
    if (found == facts_.signatures.end()) return;
    set_signature(function, found->second.encoded);
    mark_arguments(function, found->second);
  }

  Identity identify(const llvm::Function& function, const std::string& name) {
    if (const auto found = facts_.ordinary.find(name); found != facts_.ordinary.end()) {
      return {name, found->second};
    }
    const llvm::DISubprogram* subprogram = function.getSubprogram();
    const SourceFacts::File& file = sources_.file(subprogram != nullptr ? subprogram->getFile() : nullptr);
    return {name, {file.spelling, subprogram != nullptr ? subprogram->getLine() : 0}, file.system_header};
  }

  const instrument::Selection& selection_;
  const SourceFacts facts_;
  SourceMap sources_;
  RuleAttributes attributes_;
};

}  // namespace

void mark_functions(llvm::Module& module, const instrument::Selection& selection) {
  const auto is_new = [](const llvm::Function& function) {
    return !function.isDeclaration() && stage(function) == Stage::kUnseen;
  };
  for (llvm::Function& function : llvm::make_filter_range(module, is_new)) absorb_base_destructor(function);
  exempt_ifunc_resolvers(module);
  Marker marker(module, selection);
  for (llvm::Function& function : llvm::make_filter_range(module, is_new)) marker.mark(function);
}

}  // namespace calltape::llvm_pass
