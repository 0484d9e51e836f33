// All that depends on the version of LLVM and Clang. The build includes it before anything else.
//
// The plugin is written for Clang 19. What was only renamed or added gets that name here. What works another
// way has a function.
#pragma once

#include <llvm/Config/llvm-config.h>

// These rename members that are defined in LLVM's headers, so they come first.
#if LLVM_VERSION_MAJOR < 15
#define getPtrTy getInt8PtrTy
#endif
#if LLVM_VERSION_MAJOR < 16
#define startswith starts_with
#define endswith ends_with
#endif
#if LLVM_VERSION_MAJOR < 18
#define isImplicitObjectMemberFunction isInstance
#endif
#if LLVM_VERSION_MAJOR < 19
#define isUnnamedBitField isUnnamedBitfield
#endif

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <string>

#if LLVM_VERSION_MAJOR < 16
#include <llvm/ADT/Triple.h>
#else
#include <llvm/TargetParser/Triple.h>
#endif
#if LLVM_VERSION_MAJOR < 17
#include <clang/Basic/DebugInfoOptions.h>
#else
#include <llvm/Frontend/Debug/Options.h>
#endif
#if LLVM_VERSION_MAJOR < 18
#include <dlfcn.h>
#endif
#if LLVM_VERSION_MAJOR > 19
#include <llvm/Transforms/Coroutines/CoroCleanup.h>
#include <llvm/Transforms/Coroutines/CoroConditionalWrapper.h>
#include <llvm/Transforms/Coroutines/CoroSplit.h>
#endif
#if LLVM_VERSION_MAJOR < 22
#include <llvm/Passes/PassPlugin.h>
#else
#include <llvm/Plugins/PassPlugin.h>
#endif

namespace llvm {
#if LLVM_VERSION_MAJOR < 16
bool all_equal(const auto& range) {
  return std::ranges::adjacent_find(range, std::not_equal_to()) == range.end();
}
#endif
#if LLVM_VERSION_MAJOR < 17
namespace codegenoptions = clang::codegenoptions;
#endif
#if LLVM_VERSION_MAJOR < 19
template <class Type>
constexpr auto IsaPred = [](const auto& value) { return isa<Type>(value); };
#endif
}  // namespace llvm

namespace calltape::llvm_pass {

// --- The front end. These are templates so that the passes need not read its headers.

unsigned bit_field_width(const auto& field) {
#if LLVM_VERSION_MAJOR < 20
  return field.getBitWidthValue(field.getASTContext());
#else
  return field.getBitWidthValue();
#endif
}

// Gives instructions their lines, and the object file no debug sections. Returns false if it is too late for
// that, because the code generator has copied the options.
bool track_lines(auto& code_options) {
  code_options.setDebugInfo(llvm::codegenoptions::LocTrackingOnly);
  return LLVM_VERSION_MAJOR >= 19;
}

// Where the line of code from a macro is: where the macro is used, or where its argument is written.
auto line_location(const auto& compiler, auto location) {
#if LLVM_VERSION_MAJOR >= 22
  if (!compiler.getCodeGenOpts().DebugInfoMacroExpansionLoc)
    return compiler.getSourceManager().getFileLoc(location);
#endif
  return compiler.getSourceManager().getExpansionLoc(location);
}

// Has the code generator call `registrar`, as -fpass-plugin= would.
void add_pass_registrar(auto& code_options, void (*registrar)(llvm::PassBuilder&)) {
#if LLVM_VERSION_MAJOR < 18
  Dl_info plugin;
  dladdr(reinterpret_cast<void*>(registrar), &plugin);
  code_options.PassPlugins.emplace_back(plugin.dli_fname);
#else
  code_options.PassBuilderCallbacks.emplace_back(registrar);
#endif
}

// --- The passes

// Makes a callback for EarlySimplification or OptimizerLast of one that takes the passes and the level.
auto in_any_phase(auto callback) {
  return [callback](auto& passes, auto level, auto... /*phase*/) { callback(passes, level); };
}

// With ThinLTO, newer versions put this off until the link, where no hook could follow the parts.
void add_coroutine_splitting([[maybe_unused]] auto& passes, [[maybe_unused]] bool optimizing) {
#if LLVM_VERSION_MAJOR > 19
  llvm::ModulePassManager splitting;
  splitting.addPass(llvm::createModuleToPostOrderCGSCCPassAdaptor(llvm::CoroSplitPass(optimizing)));
  splitting.addPass(llvm::CoroCleanupPass());
  passes.addPass(llvm::CoroConditionalWrapper(std::move(splitting)));
#endif
}

// For Target::createTargetMachine.
#if LLVM_VERSION_MAJOR < 16
constexpr auto kDefaultRelocation = llvm::None;
#else
constexpr auto kDefaultRelocation = std::nullopt;
#endif

// Whether the back end has llvm.sponentry, where the hooks need it.
inline bool knows_frame_address(const llvm::Triple& triple) {
  return LLVM_VERSION_MAJOR >= 15 || !(triple.isARM() || triple.isThumb());
}

// The inline assembly constraint for an x86 symbol, also one that the dynamic linker may replace.
constexpr llvm::StringLiteral kX86Symbol = LLVM_VERSION_MAJOR < 18 ? llvm::StringLiteral("s") : "^Ws";

#if LLVM_VERSION_MAJOR < 21
constexpr auto kNotCaptured = llvm::Attribute::NoCapture;
#else
constexpr auto kNotCaptured = llvm::Attribute::Captures;
#endif

// The first instruction after the function's variables.
inline llvm::BasicBlock::iterator start_of_body(llvm::Function& function) {
  return llvm::find_if(function.getEntryBlock(), [](const llvm::Instruction& instruction) {
    const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    return variable != nullptr ? !variable->isStaticAlloca() : !instruction.isDebugOrPseudoInst();
  });
}

// Pointers used to have the type of what they point to.
inline llvm::Value* as_pointer_to([[maybe_unused]] llvm::Type* type, llvm::Value* pointer,
                                  [[maybe_unused]] llvm::IRBuilderBase& builder) {
#if LLVM_VERSION_MAJOR < 17
  return builder.CreatePointerCast(pointer, type->getPointerTo(pointer->getType()->getPointerAddressSpace()));
#else
  return pointer;
#endif
}

inline llvm::Constant* fold_instruction(llvm::Instruction& instruction,
                                        llvm::ArrayRef<llvm::Constant*> operands) {
  const llvm::DataLayout& sizes = instruction.getModule()->getDataLayout();
#if LLVM_VERSION_MAJOR < 15
  if (const auto* test = llvm::dyn_cast<llvm::CmpInst>(&instruction))
    return llvm::ConstantFoldCompareInstOperands(test->getPredicate(), operands[0], operands[1], sizes);
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction))
    return load->isVolatile() ? nullptr
                              : llvm::ConstantFoldLoadFromConstPtr(operands[0], load->getType(), sizes);
  if (const auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(&instruction))
    return llvm::ConstantExpr::getExtractValue(operands[0], part->getIndices());
  if (const auto* part = llvm::dyn_cast<llvm::InsertValueInst>(&instruction))
    return llvm::ConstantExpr::getInsertValue(operands[0], operands[1], part->getIndices());
#endif
  return llvm::ConstantFoldInstOperands(&instruction, operands, sizes);
}

// Each of the next three takes a function or a call.

void forget_memory_effects(auto& code) {
#if LLVM_VERSION_MAJOR < 16
  using llvm::Attribute;
  for (const auto kind :
       {Attribute::ReadNone, Attribute::ReadOnly, Attribute::WriteOnly, Attribute::ArgMemOnly,
        Attribute::InaccessibleMemOnly, Attribute::InaccessibleMemOrArgMemOnly}) {
    code.removeFnAttr(kind);
  }
#else
  code.removeFnAttr(llvm::Attribute::Memory);
#endif
}

// It may read any memory, besides what it was known to do.
void admit_reading(auto& code) {
#if LLVM_VERSION_MAJOR < 16
  forget_memory_effects(code);
#else
  code.setMemoryEffects(code.getMemoryEffects() | llvm::MemoryEffects::readOnly());
#endif
}

// It may read and write memory that the program cannot reach, besides what it was known to do.
void admit_hidden_state(auto& code) {
#if LLVM_VERSION_MAJOR < 16
  forget_memory_effects(code);
#else
  const llvm::MemoryEffects known = code.getMemoryEffects();
  if (known != llvm::MemoryEffects::unknown())
    code.setMemoryEffects(known | llvm::MemoryEffects::inaccessibleMemOnly());
#endif
}

}  // namespace calltape::llvm_pass
