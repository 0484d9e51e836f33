#include "llvm-pass/function_model.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>

#include "llvm-pass/marks.h"
#include "llvm-pass/plugin.h"
#include "llvm-pass/tail_calls.h"
#include "llvm-pass/target.h"

namespace calltape::llvm_pass {
namespace {

using instrument::LibraryCost;
using instrument::Operation;
using llvm::dyn_cast;
using llvm::isa;
using Kind = Operation::Kind;

// A constant length counts as size up to here, which is more than any budget.
constexpr uint64_t kLargestByteCount = uint64_t{1} << 20;

constexpr int kDeepestShortCall = 16;
// A longer chain of tail calls is taken to end in untraced code.
constexpr int kLongestTailChain = 4;

bool is_free(const llvm::Instruction& instruction) {
  if (const auto* intrinsic = dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    return intrinsic->isAssumeLikeIntrinsic();
  }
  return isa<llvm::PHINode, llvm::AllocaInst, llvm::GetElementPtrInst, llvm::CastInst, llvm::FreezeInst,
             llvm::ExtractValueInst, llvm::InsertValueInst>(instruction);
}

bool is_instrumentation_runtime(llvm::StringRef name) {
  static constexpr std::array kPrefixes = {"__asan_",  "__hwasan_",    "__tsan_",       "__msan_",
                                           "__ubsan_", "__sanitizer_", "__llvm_profile"};
  return llvm::any_of(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

// The coroutine passes split a function after it was marked. Only the first part stands for a call of it.
std::string part_suffix(llvm::StringRef symbol) {
  for (const llvm::StringRef suffix : {".resume", ".destroy", ".cleanup", ".cold"}) {
    if (symbol.contains(suffix) && !symbol.starts_with("_GLOBAL__")) return suffix.str();
  }
  return "";
}

Kind direct_call_kind(const llvm::GlobalValue& callee) {
  // A name with a symbol version cannot take the @PLT of a checked call.
  if (callee.getName().contains('@')) return Kind::kUntracedCall;
  const Kind unknown = has_quote(callee.getName()) ? Kind::kUntracedCall : Kind::kUnknownCall;
  const auto* definition = dyn_cast<llvm::Function>(callee.stripPointerCastsAndAliases());
  if (definition == nullptr || definition->isDeclarationForLinker()) return unknown;
  const bool equivalent_everywhere = callee.hasLinkOnceODRLinkage() || callee.hasWeakODRLinkage();
  if (!equivalent_everywhere && (!callee.isDSOLocal() || callee.isInterposable())) return unknown;
  return gets_hooks(*definition) ? Kind::kTracedCall : Kind::kUntracedCall;
}

class Modeller {
 public:
  // `depth` counts the callers that are being modelled too.
  Modeller(llvm::Function& function, ModelContext& context, int depth)
      : function_(function), context_(context), depth_(depth) {}

  ModelledFunction run() && {
    const Identity source = identity(function_);
    result_.model.name = source.name + part_suffix(function_.getName());
    result_.model.location = source.location;
    result_.model.library = source.library;
    result_.model.list_flags = list_flags(function_);
    if (result_.model.name == source.name) result_.model.signature = signature(function_);
    llvm::DenseMap<const llvm::BasicBlock*, uint32_t> numbers;
    for (llvm::BasicBlock& block : function_) numbers.try_emplace(&block, numbers.size());
    for (llvm::BasicBlock& block : function_) {
      result_.blocks.push_back(&block);
      result_.origins.emplace_back();
      result_.model.blocks.emplace_back();
      for (const llvm::BasicBlock* successor : llvm::successors(&block)) {
        current().successors.push_back(numbers[successor]);
      }
      for (llvm::Instruction& instruction : block) {
        model(instruction);
        if (!current().operations.empty() && current().operations.back().tail) break;
      }
    }
    // One destruction counts once: here if the call of the destructor proper was inlined, or else in that.
    if (calls_own_destructor()) result_.model.name += ".deleting";
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool calls_own_destructor() const {
    const llvm::StringRef name = result_.model.name;
    return name.ends_with("D0Ev") && llvm::any_of(result_.model.blocks, [&](const instrument::Block& block) {
             return llvm::any_of(block.operations, [&](const Operation& call) {
               return are_destructor_variants(name, call.name);
             });
           });
  }

  instrument::Block& current() { return result_.model.blocks.back(); }

  Operation& add(Kind kind, llvm::Instruction& instruction, llvm::StringRef name = "") {
    result_.origins.back().push_back({&instruction});
    current().operations.push_back(
        {kind, name.str(), context_.sources.location(instruction.getDebugLoc(), result_.model.location)});
    return current().operations.back();
  }

  void model(llvm::Instruction& instruction) {
    if (const auto* variable = dyn_cast<llvm::AllocaInst>(&instruction)) {
      result_.model.dynamic_stack |= !variable->isStaticAlloca();
    }
    if (is_free(instruction)) return;
    ++current().size;
    if (is_marker(instruction, kValueMarker)) return;
    if (is_marker(instruction, kBodyMarker)) {
      add(Kind::kAgainMarker, instruction);
    } else if (auto* call = dyn_cast<llvm::CallBase>(&instruction)) {
      model_call(*call);
    } else if (isa<llvm::LandingPadInst>(instruction)) {
      add(Kind::kLandingPad, instruction);
    } else if (isa<llvm::ResumeInst>(instruction)) {
      add(Kind::kUntracedCall, instruction, "_Unwind_Resume").no_return = true;
    } else if (isa<llvm::ReturnInst>(instruction)) {
      add(Kind::kReturn, instruction);
    }
  }

  void model_call(llvm::CallBase& call) {
    if (const auto* assembly = dyn_cast<llvm::InlineAsm>(call.getCalledOperand())) {
      current().size += llvm::count(assembly->getAsmString(), '\n');
      if (instrument::may_block(target_of(*function_.getParent()), assembly->getAsmString()))
        add(Kind::kBlockingAsm, call, "asm");
      return;
    }
    if (auto* memory = dyn_cast<llvm::MemIntrinsic>(&call)) return model_memory(*memory);
    if (call.getIntrinsicID() == llvm::Intrinsic::eh_sjlj_setjmp) {
      add(Kind::kReturnsTwice, call, "__builtin_setjmp");
      return;
    }
    if (isa<llvm::IntrinsicInst>(call)) return;

    const auto* callee = dyn_cast<llvm::GlobalValue>(call.getCalledOperand()->stripPointerCasts());
    if (call.hasFnAttr(llvm::Attribute::ReturnsTwice)) {
      add(Kind::kReturnsTwice, call, callee != nullptr ? source_name(callee->getName()) : "");
      return;
    }
    const std::optional<PointerSite> site = pointer_site(call);
    // A pointer that was hidden until now may be a known function. The source still calls it indirectly.
    if (callee == nullptr || (site && site->hidden)) {
      Operation& operation = add_call(Kind::kIndirectCall, call, site ? site->name : "");
      if (site) operation.location = site->location;
    } else {
      model_direct_call(call, *callee);
    }
  }

  void model_direct_call(llvm::CallBase& call, const llvm::GlobalValue& callee) {
    const Kind kind = direct_call_kind(callee);
    const std::string name = source_name(callee.getName()).str();
    const auto choice = kind != Kind::kTracedCall ? choose(name) : std::nullopt;
    if (!choice && callee.isDeclarationForLinker() && model_as_work(call, callee.getName())) return;
    Operation& operation = add_call(kind, call, name);
    if (!choice) {
      if (kind == Kind::kUntracedCall) spare_stamps_if_short(call, operation);
      return;
    }
    operation.chosen = true;
    operation.tail &= choice->stays_tail_call || call.isMustTailCall();
    // The optimiser may have changed the arguments of a function that is defined here.
    const auto described = context_.facts.signatures.find(name);
    if (choice->values && callee.isDeclarationForLinker() && described != context_.facts.signatures.end()) {
      operation.signature = described->second.encoded;
      result_.origins.back().back().signature = &described->second;
    }
  }

  // `operation` is the latest one.
  void spare_stamps_if_short(llvm::CallBase& call, Operation& operation) {
    auto* callee = dyn_cast<llvm::Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
    operation.brief = callee != nullptr && is_said_short(*callee);
    if (callee == nullptr || callee->isDeclaration() || callee->isPresplitCoroutine() ||
        depth_ == kDeepestShortCall)
      return;
    // While a function is being modelled, a call back to it finds no body here.
    const auto [known, is_new] = context_.short_bodies.try_emplace(callee);
    std::optional<instrument::ShortBody>& body = known->second;
    if (is_new) body = instrument::short_body(Modeller(*callee, context_, depth_ + 1).run().model);
    if (!body) return;
    current().size += body->size;
    operation.brief = true;
    if (body->needs_event(operation)) return;
    current().operations.pop_back();
    result_.origins.back().pop_back();
  }

  // With a length that is not constant, the back end makes a call of it.
  void model_memory(llvm::MemIntrinsic& memory) {
    const char* name = isa<llvm::MemSetInst>(memory)    ? "memset"
                       : isa<llvm::MemMoveInst>(memory) ? "memmove"
                                                        : "memcpy";
    if (isa<llvm::Constant>(memory.getLength()) || !choose(name)) return add_bulk(memory, memory.getLength());
    add(Kind::kUntracedCall, memory, name).chosen = true;
  }

  // A callee that the front end has not seen is one that the optimiser has brought in.
  [[nodiscard]] std::optional<instrument::CalleeChoice> choose(const std::string& name) const {
    const auto found = context_.facts.callees.find(name);
    if (found != context_.facts.callees.end()) return found->second;
    return selection().choice({.linkage_name = name, .file = "", .library = context_.facts.from_front_end});
  }

  // Returns whether the call of a function that is defined elsewhere needs no hooks.
  bool model_as_work(llvm::CallBase& call, llvm::StringRef callee) {
    if (call.isMustTailCall()) return false;
    const std::optional<LibraryCost> cost = instrument::library_cost(callee);
    if (!cost) {
      return is_instrumentation_runtime(callee) ||
             (call.doesNotAccessMemory() && !will_be_tail_call(call, context_.target));
    }
    current().size += cost->size;
    if (cost->length == LibraryCost::kResult) {
      add_bulk(call, &call);
    } else if (cost->length >= 0 && static_cast<unsigned>(cost->length) < call.arg_size()) {
      add_bulk(call, call.getArgOperand(cost->length));
    }
    return true;
  }

  void add_bulk(llvm::CallBase& call, llvm::Value* byte_count) {
    if (const auto* constant = dyn_cast<llvm::ConstantInt>(byte_count)) {
      current().size += constant->getLimitedValue(kLargestByteCount) >> instrument::kBulkShift;
    } else if (byte_count->getType()->isIntegerTy()) {
      add(Kind::kBulk, call);
      result_.origins.back().back().byte_count = byte_count;
    }
  }

  Operation& add_call(Kind kind, llvm::CallBase& call, llvm::StringRef name) {
    Operation& operation = add(kind, call, name);
    operation.tail = will_be_tail_call(call, context_.target);
    operation.no_return = call.doesNotReturn();
    operation.stack_arguments = has_stack_arguments(call);
    return operation;
  }

  llvm::Function& function_;
  ModelContext& context_;
  const int depth_;
  ModelledFunction result_;
};

void note_how_callees_end(ModelledFunction& caller,
                          const llvm::DenseSet<const llvm::Value*>& never_silently) {
  for (auto [block, origins] : llvm::zip(caller.model.blocks, caller.origins)) {
    for (auto [operation, origin] : llvm::zip(block.operations, origins)) {
      if (operation.kind != Kind::kTracedCall) continue;
      const llvm::Value* callee = llvm::cast<llvm::CallBase>(origin.instruction)->getCalledOperand();
      operation.may_end_silently = !never_silently.contains(callee->stripPointerCastsAndAliases());
    }
  }
}

}  // namespace

bool gets_hooks(const llvm::Function& function) {
  const Stage current = stage(function);
  // What is still a whole coroutine is split after the LTO link, where no hook could follow the parts.
  return current != Stage::kUnseen && current != Stage::kSkipped && !function.isDeclarationForLinker() &&
         !function.isPresplitCoroutine();
}

std::vector<ModelledFunction> model_functions(std::span<llvm::Function* const> functions,
                                              ModelContext& context) {
  std::vector<ModelledFunction> models;
  for (llvm::Function* function : functions) models.push_back(Modeller(*function, context, 0).run());
  llvm::DenseSet<const llvm::Value*> never_end_silently;
  for (int round = 0; round < kLongestTailChain; ++round) {
    for (size_t index = 0; index < models.size(); ++index) {
      if (!instrument::may_end_silently(models[index].model)) never_end_silently.insert(functions[index]);
    }
    for (ModelledFunction& caller : models) note_how_callees_end(caller, never_end_silently);
  }
  return models;
}

}  // namespace calltape::llvm_pass
