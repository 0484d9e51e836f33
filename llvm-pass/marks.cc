#include "llvm-pass/marks.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <array>

#include "instrument/names.h"
#include "instrument/record_text.h"
#include "llvm-pass/target.h"

namespace calltape::llvm_pass {
namespace {

using llvm::Attribute;

constexpr llvm::StringLiteral kStage = "calltape-stage";
constexpr llvm::StringLiteral kShort = "calltape-short";
constexpr llvm::StringLiteral kListFlags = "calltape-list-flags";
constexpr llvm::StringLiteral kName = "calltape-name";
constexpr llvm::StringLiteral kLocation = "calltape-location";
constexpr llvm::StringLiteral kLibrary = "calltape-library";
constexpr llvm::StringLiteral kSignature = "calltape-signature";
constexpr llvm::StringLiteral kPointer = "calltape-pointer";
constexpr llvm::StringLiteral kPointerLocation = "calltape-pointer-location";
constexpr llvm::StringLiteral kPointerHidden = "calltape-pointer-hidden";
constexpr std::array<llvm::StringLiteral, 5> kStageNames = {"", "skipped", "traced", "kept", "hooked"};

std::string to_text(const instrument::SourceLocation& location) {
  return location.file + ":" + std::to_string(location.line);
}

instrument::SourceLocation to_location(Attribute attribute) {
  const auto [file, line] = attribute.getValueAsString().rsplit(':');
  instrument::SourceLocation location{file.str()};
  llvm::to_integer(line, location.line);
  return location;
}

}  // namespace

Stage stage(const llvm::Function& function) {
  const llvm::StringRef name = function.getFnAttribute(kStage).getValueAsString();
  const auto* found = llvm::find(kStageNames, name);
  return found == kStageNames.end() ? Stage::kUnseen : static_cast<Stage>(found - kStageNames.begin());
}

void set_stage(llvm::Function& function, Stage stage) {
  function.addFnAttr(kStage, kStageNames[static_cast<size_t>(stage)]);
}

bool is_said_short(const llvm::Function& function) { return function.hasFnAttribute(kShort); }

void set_said_short(llvm::Function& function) { function.addFnAttr(kShort); }

uint8_t list_flags(const llvm::Function& function) {
  uint8_t flags = 0;
  llvm::to_integer(function.getFnAttribute(kListFlags).getValueAsString(), flags);
  return flags;
}

void set_list_flags(llvm::Function& function, uint8_t flags) {
  if (flags != 0) function.addFnAttr(kListFlags, std::to_string(flags));
}

Identity identity(const llvm::Function& function) {
  return {function.getFnAttribute(kName).getValueAsString().str(),
          to_location(function.getFnAttribute(kLocation)), function.hasFnAttribute(kLibrary)};
}

void set_identity(llvm::Function& function, const Identity& identity) {
  function.addFnAttr(kName, identity.name);
  function.addFnAttr(kLocation, to_text(identity.location));
  if (identity.library) function.addFnAttr(kLibrary);
}

void keep(llvm::Function& function) {
  if (!function.hasFnAttribute(Attribute::NoInline)) set_stage(function, Stage::kKept);
  function.addFnAttr(Attribute::NoInline);
  admit_side_effects(function);
  llvm::IRBuilder<> builder(&function.getEntryBlock(), start_of_body(function));
  builder.CreateCall(declare_marker(*function.getParent(), kBodyMarker, {}));
}

void leave_inline(llvm::Function& function, abi::InlineReason reason) {
  if (stage(function) == Stage::kKept) function.removeFnAttr(Attribute::NoInline);
  set_stage(function, Stage::kTraced);
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (is_marker(instruction)) instruction.eraseFromParent();
  }
  function.removeFnAttr(kSignature);
  const Identity source = identity(function);
  function.getParent()->appendModuleInlineAsm(
      instrument::left_inline_text(target_of(*function.getParent()), source.name, source.location, reason));
}

llvm::StringRef signature(const llvm::Function& function) {
  return function.getFnAttribute(kSignature).getValueAsString();
}

void set_signature(llvm::Function& function, llvm::StringRef encoded) {
  function.addFnAttr(kSignature, encoded);
}

llvm::Function* declare_marker(llvm::Module& module, llvm::StringRef name,
                               llvm::ArrayRef<llvm::Type*> operands) {
  if (llvm::Function* marker = module.getFunction(name)) return marker;
  auto* type =
      llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), operands, /*isVarArg=*/false);
  auto* marker = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  marker->setOnlyAccessesInaccessibleMemory();
  for (const auto kind :
       {Attribute::NoUnwind, Attribute::WillReturn, Attribute::NoCallback, Attribute::NoFree}) {
    marker->addFnAttr(kind);
  }
  return marker;
}

bool is_marker(const llvm::Instruction& instruction, llvm::StringRef name) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  const llvm::StringRef callee = call != nullptr ? call->getCalledOperand()->getName() : "";
  return name.empty() ? callee == kBodyMarker || callee == kValueMarker : callee == name;
}

void erase_markers(llvm::Module& module) {
  for (const llvm::StringRef name : {kBodyMarker, kValueMarker}) {
    llvm::Function* marker = module.getFunction(name);
    if (marker == nullptr) continue;
    for (llvm::User* call : llvm::make_early_inc_range(marker->users())) {
      llvm::cast<llvm::Instruction>(call)->eraseFromParent();
    }
    marker->eraseFromParent();
  }
}

void admit_side_effects(llvm::Function& function) {
  admit_hidden_state(function);
  for (const auto kind : {Attribute::NoSync, Attribute::NoFree, Attribute::Speculatable}) {
    function.removeFnAttr(kind);
  }
  for (llvm::User* user : function.users()) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(user);
    if (call == nullptr || call->getCalledOperand() != &function) continue;
    forget_memory_effects(*call);
    // In a function with the flatten attribute, this would override noinline.
    if (function.hasFnAttribute(Attribute::NoInline)) call->removeFnAttr(Attribute::AlwaysInline);
  }
}

std::optional<PointerSite> pointer_site(const llvm::CallBase& call) {
  const llvm::AttributeSet attributes = call.getAttributes().getFnAttrs();
  if (!attributes.hasAttribute(kPointer)) return std::nullopt;
  return PointerSite{attributes.getAttribute(kPointer).getValueAsString().str(),
                     to_location(attributes.getAttribute(kPointerLocation)),
                     attributes.hasAttribute(kPointerHidden)};
}

void set_pointer_site(llvm::CallBase& call, const PointerSite& site) {
  call.addFnAttr(Attribute::get(call.getContext(), kPointer, site.name));
  call.addFnAttr(Attribute::get(call.getContext(), kPointerLocation, to_text(site.location)));
  if (site.hidden) call.addFnAttr(Attribute::get(call.getContext(), kPointerHidden));
}

llvm::StringRef source_name(llvm::StringRef symbol) {
  symbol = symbol.ltrim('\1');
  // The dots in these are part of the name: OpenMP bodies, and the initialiser of `file.cc`.
  const bool has_own_dots =
      symbol.starts_with(".") || symbol.contains(".omp") || symbol.starts_with("_GLOBAL__");
  return has_own_dots ? symbol : symbol.split('.').first;
}

bool are_destructor_variants(llvm::StringRef first, llvm::StringRef second) {
  // They end in D0Ev, D1Ev and D2Ev. So may other methods, but those do not demangle to one name.
  return first != second && first.ends_with("Ev") && first.size() == second.size() &&
         first.take_back(4).starts_with("D") && instrument::demangle(first) == instrument::demangle(second);
}

}  // namespace calltape::llvm_pass
