// The entry point of -fpass-plugin=, the options, and the order of the passes:
//
//   pipeline start        mark_functions       decides what is traced, and shields it from the optimiser
//   early simplification  release_inline_only  takes that back where code works only when inlined
//   optimiser last        insert_hooks         after the sanitizers, and before any LTO link
#include "llvm-pass/plugin.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>

#include <array>
#include <map>
#include <memory>

#include "llvm-pass/indirect_calls.h"
#include "llvm-pass/inline_only.h"
#include "llvm-pass/insert_hooks.h"
#include "llvm-pass/mark_functions.h"
#include "llvm-pass/target.h"

namespace calltape::llvm_pass {
namespace {

using Option = llvm::cl::list<std::string>;
Option level_option("calltape-level", llvm::cl::desc("What calltape traces: source or binary"));
Option only_option("calltape-only", llvm::cl::desc("Trace only the functions that match"));
Option skip_option("calltape-skip", llvm::cl::desc("Do not trace the functions that match"));
Option skip_short_option("calltape-skip-short", llvm::cl::desc("The same, for functions that are short"));
Option keep_option("calltape-keep", llvm::cl::desc("Do not inline the functions that match"));
Option calls_option("calltape-calls", llvm::cl::desc("Record calls to the untraced functions that match"));
Option values_option("calltape-values", llvm::cl::desc("Record the values of the functions that match"));
Option rules_option("calltape-rules", llvm::cl::desc("Read calltape's rules from a file"));
// The lists of a trace linker's configuration.
Option traces_option("calltape-traces", llvm::cl::Hidden);
Option signatures_option("calltape-signatures", llvm::cl::Hidden);
Option triggers_option("calltape-triggers", llvm::cl::Hidden);
Option disabled_option("calltape-disabled", llvm::cl::Hidden);
Option partial_option("calltape-partial", llvm::cl::Hidden);
constexpr std::array kOptions = {
    std::addressof(level_option),      std::addressof(only_option),       std::addressof(skip_option),
    std::addressof(keep_option),       std::addressof(calls_option),      std::addressof(values_option),
    std::addressof(rules_option),      std::addressof(skip_short_option), std::addressof(traces_option),
    std::addressof(signatures_option), std::addressof(triggers_option),   std::addressof(disabled_option),
    std::addressof(partial_option)};

struct Options {
  instrument::Selection selection;
  std::optional<std::string> problem;
};

Options read_options() {
  std::map<unsigned, instrument::Rule> in_order;
  for (const Option* option : kOptions) {
    for (unsigned index = 0; index < option->size(); ++index) {
      in_order[option->getPosition(index)] = {option->ArgStr.split('-').second.str(),
                                              *(option->begin() + index)};
    }
  }
  Options options;
  for (const auto& [position, rule] : in_order) {
    if (!options.problem) options.problem = options.selection.set(rule.key, rule.value);
  }
  return options;
}

const Options& options() {
  static const Options read = read_options();
  return read;
}

// Type metadata on functions is no sign of it: with LTO, member functions have that anyway.
bool checks_function_pointers(const llvm::Module& module) {
  const llvm::Function* test = module.getFunction("llvm.type.test");
  const auto tests_member_pointer = [](const llvm::User* call) {
    const auto* type =
        llvm::dyn_cast<llvm::MDString>(llvm::cast<llvm::MetadataAsValue>(call->getOperand(1))->getMetadata());
    return type != nullptr && type->getString().starts_with("_ZTSM") &&
           !type->getString().ends_with(".virtual");
  };
  return module.getModuleFlag("CFI Canonical Jump Tables") != nullptr ||
         (test != nullptr && llvm::any_of(test->users(), tests_member_pointer));
}

std::optional<std::string> check_support(const llvm::Module& module) {
  if (!find_target(module)) {
    return instrument::unsupported_target_message(llvm::Triple(module.getTargetTriple()).str(),
                                                  module.getDataLayout().getPointerSizeInBits());
  }
  if (!knows_frame_address(llvm::Triple(module.getTargetTriple()))) {
    return "this version of Clang cannot trace code for 32-bit ARM; use a newer one, or GCC";
  }
  // The link would put a jump table in place of each function that a hook names.
  if (checks_function_pointers(module)) {
    return "cannot trace code that checks function pointers; add -fno-sanitize=cfi-icall,cfi-mfcall";
  }
  return std::nullopt;
}

void check_and_mark(llvm::Module& module) {
  std::optional<std::string> error = check_support(module);
  if (!error) error = options().problem;
  if (error) {
    module.getContext().emitError("calltape: " + *error);
    return;
  }
  mark_functions(module, selection());
}

class Pass : public llvm::PassInfoMixin<Pass> {
 public:
  explicit Pass(std::function<void(llvm::Module&)> transform) : transform_(std::move(transform)) {}

  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    transform_(module);
    return llvm::PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }

 private:
  std::function<void(llvm::Module&)> transform_;
};

// Not every function is optnone at -O0: those that Clang makes up are not.
void forbid_tail_calls(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    if (llvm::none_of(function, [](const auto& block) { return block.getTerminatingMustTailCall(); })) {
      function.addFnAttr("disable-tail-calls", "true");
      continue;
    }
    // The attribute can override musttail.
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (call != nullptr && !call->isMustTailCall()) call->setTailCallKind(llvm::CallInst::TCK_NoTail);
    }
  }
}

void add_hook_pass(llvm::ModulePassManager& passes, llvm::OptimizationLevel level) {
  add_coroutine_splitting(passes, level != llvm::OptimizationLevel::O0);
  if (level == llvm::OptimizationLevel::O0) passes.addPass(Pass(forbid_tail_calls));
  passes.addPass(Pass(insert_hooks));
}

}  // namespace

const instrument::Selection& selection() { return options().selection; }

void register_passes(llvm::PassBuilder& builder) {
  // Lives as long as the builder that has the callbacks.
  static std::weak_ptr<bool> registration;
  if (!registration.expired()) return;
  auto hook_pass_registered = std::make_shared<bool>(false);
  registration = hook_pass_registered;

  builder.registerPipelineStartEPCallback(
      [&builder, hook_pass_registered](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(Pass(check_and_mark));
        // By now Clang has registered the sanitizers, so the hooks come after them. They would check the
        // hooks' operands, and ASan gives up use-after-return checks in a function with inline assembly.
        if (!std::exchange(*hook_pass_registered, true))
          builder.registerOptimizerLastEPCallback(in_any_phase(add_hook_pass));
      });
  builder.registerPipelineEarlySimplificationEPCallback(
      in_any_phase([](llvm::ModulePassManager& passes, llvm::OptimizationLevel level) {
        if (level != llvm::OptimizationLevel::O0) passes.addPass(Pass(release_inline_only));
      }));
  builder.registerOptimizerLastEPCallback(
      in_any_phase([](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(Pass([](llvm::Module& module) {
          for (llvm::Function& function : module) reveal_pointers(function);
        }));
      }));
}

}  // namespace calltape::llvm_pass

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "calltape", LLVM_VERSION_STRING, calltape::llvm_pass::register_passes};
}
