#include "tools/unwind/step.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>

#include "instrument/names.h"

namespace calltape::unwind {
namespace {

// Where a frame pointer finds the caller's frame pointer and the return address, and where the frame ends.
struct FrameRecord {
  Processor processor;
  bool thumb;
  unsigned frame_pointer;
  int saved_frame_pointer;
  int return_address;
  int end;
};

constexpr FrameRecord kFrameRecords[] = {
    {Processor::kX86_64, false, x64::kRbp, 0, 8, 16}, {Processor::kAarch64, false, aarch64::kFp, 0, 8, 16},
    {Processor::kArm, false, arm::kFp, -4, 0, 4},     // GCC.
    {Processor::kArm, false, arm::kFp, 0, 4, 8},      // Clang.
    {Processor::kArm, true, arm::kThumbFp, 0, 4, 8},  // Clang. GCC keeps no such chain in Thumb code.
};

Rule rule_of_record(const FrameRecord& record, const Abi& abi) {
  Rule rule{Method::kFramePointer, register_plus(record.frame_pointer, record.end),
            saved_at(record.return_address - record.end)};
  for (unsigned number = 0; number < abi.pc; ++number) {
    if (number == abi.stack_pointer) continue;
    rule.restores.push_back({number, number == record.frame_pointer
                                         ? saved_at(record.saved_frame_pointer - record.end)
                                         : Expression()});
  }
  return rule;
}

Failure end_of_copy() { return {Stop::kEndOfCopy, "the rest of the stack was not copied"}; }

// Code that starts a process or a thread has no tables on some processors.
bool starts_a_thread(const AddressSpace::Place& place) {
  constexpr uint64_t kStartSize = 64;
  const Symbol symbol = place.binary->symbol_at(place.address);
  if (!symbol.name.empty()) return symbol.name == "_start" || symbol.name == "clone";
  const uint64_t entry = place.binary->file()->entry_point();
  return entry != 0 && place.address - entry < kStartSize;
}

// The frame address of an aarch64 function, if its table shows a frame record for x29 to point to.
std::optional<uint64_t> frame_address_from_record(const Rule& rule, const Registers& registers) {
  const auto saved = std::ranges::find(rule.restores, aarch64::kFp, &Rule::Restore::number);
  const std::optional<uint64_t> record = registers.get(aarch64::kFp);
  if (!record || saved == rule.restores.end() || saved->value.empty()) return std::nullopt;
  const auto offset = static_cast<int64_t>(saved->value[0].operand);
  if (saved->value != saved_at(offset) || rule.return_address != saved_at(offset + 8)) return std::nullopt;
  return *record - offset;
}

}  // namespace

bool in_same_function(const AddressSpace& space, uint64_t one, uint64_t other) {
  const std::optional<Symbol> first = space.symbol_at(one);
  const std::optional<Symbol> second = space.symbol_at(other);
  return first && second && first->function != 0 && first->function == second->function &&
         first->path == second->path;
}

Cursor Stepper::interrupted_frame(const Registers& registers, Method method) const {
  Cursor cursor{{.pc = registers.get(abi_.pc).value_or(0), .method = method, .interrupted = true}, registers};
  if (space_.processor() == Processor::kArm) {
    // perf gives no cpsr.
    const std::optional<uint64_t> status = registers.get(arm::kCpsr);
    cursor.thumb = status ? (*status & arm::kThumbState) != 0
                          : is_thumb(cursor.frame.pc, registers.get(arm::kLr).value_or(0) % 2 == 1);
    cursor.frame.pc &= ~uint64_t{1};
  }
  if (const auto place = space_.place_of(cursor.frame.pc)) {
    cursor.context_offset = place->binary->return_site(place->address + cursor.thumb).context_offset;
    cursor.frame.signal_return = cursor.context_offset.has_value();
  }
  return cursor;
}

bool Stepper::is_thumb(uint64_t pc, bool hint) const {
  const auto place = space_.place_of(pc);
  const SymbolTable::Function* function = place ? place->binary->symbols().find(place->address) : nullptr;
  return pc % 4 != 0 || (function != nullptr ? function->thumb : hint);
}

const Rule* Stepper::rule_of(const Cursor& cursor) const {
  const auto place = space_.place_of(cursor.frame.instruction());
  if (!place) return nullptr;
  const uint64_t pc = place->address + (cursor.frame.pc - cursor.frame.instruction());
  return place->binary->rule_at(pc + cursor.thumb, cursor.frame.interrupted);
}

Outcome Stepper::step(const Cursor& cursor) const {
  if (cursor.outermost) return Failure{Stop::kComplete};
  if (cursor.context_offset) return leave_signal_frame(cursor);
  const Rule* rule = rule_of(cursor);
  if (rule == nullptr) return without_rule(cursor);
  if (rule->outermost) return Failure{Stop::kComplete};

  if (!cursor.exact_stack_pointer) {
    const std::optional<uint64_t> frame_address = frame_address_from_record(*rule, cursor.registers);
    if (frame_address) return apply_at(*rule, cursor, *frame_address);
    return Failure{Stop::kNoMethod, describe(cursor.frame.instruction()) +
                                        " keeps no frame pointer, and its callee has no unwind table"};
  }
  const bool guessed =
      rule->method == Method::kInstructions || (rule->method == Method::kExidx && cursor.frame.interrupted);
  if (!guessed) return apply(*rule, cursor, Trust::kTable);
  Outcome outcome = apply(*rule, cursor, Trust::kGuess);
  const Failure* failure = std::get_if<Failure>(&outcome);
  return failure == nullptr || failure->stop == Stop::kEndOfCopy ? outcome : without_rule(cursor);
}

Outcome Stepper::step_from(Cursor cursor, uint64_t frame_address) const {
  if (cursor.frame.method == Method::kAnchor && space_.processor() == Processor::kArm) {
    cursor.thumb = is_thumb(cursor.frame.pc, true);
    cursor.frame.pc &= ~uint64_t{1};
  }
  if (const Rule* rule = rule_of(cursor)) {
    Outcome outcome = apply_at(*rule, cursor, frame_address);
    if (std::holds_alternative<Step>(outcome)) return outcome;
  }
  // A call on x86-64, and the usual first push on ARM, put the return address at the top of the frame.
  if (space_.processor() == Processor::kAarch64)
    return Failure{Stop::kNoMethod, describe(cursor.frame.instruction()) + " has no unwind table"};
  const Cursor bare{cursor.frame, {}};
  const Rule rule{Method::kCall, register_plus(abi_.stack_pointer, abi_.word_size),
                  saved_at(-int64_t{abi_.word_size})};
  return apply_at(rule, bare, frame_address);
}

Outcome Stepper::apply_at(const Rule& rule, Cursor cursor, uint64_t frame_address) const {
  if (rule.frame_address.size() != 1 || rule.frame_address[0].code != DW_OP_bregx ||
      rule.frame_address[0].register_number >= Registers::kCount)
    return Failure{Stop::kNoMethod,
                   "the registers of " + describe(cursor.frame.instruction()) + " are not known"};
  cursor.registers.set(rule.frame_address[0].register_number, frame_address - rule.frame_address[0].operand);
  return apply(rule, cursor, Trust::kGuess);
}

Outcome Stepper::apply(const Rule& rule, const Cursor& cursor, Trust trust) const {
  const Registers& registers = cursor.registers;
  const uint64_t stack_pointer = registers.get(abi_.stack_pointer).value_or(0);
  const auto damaged = [&] {
    return Failure{Stop::kBadFrame, "the frame of " + describe(cursor.frame.instruction()) + " is damaged"};
  };
  const auto lacking = [&](const Evaluation& evaluation) {
    if (!evaluation.missing_address)
      return Failure{Stop::kNoMethod,
                     "the registers of " + describe(cursor.frame.instruction()) + " are not known"};
    return *evaluation.missing_address < stack_pointer ? damaged() : end_of_copy();
  };

  const Evaluation frame_address = evaluate(rule.frame_address, registers, memory_, std::nullopt);
  if (!frame_address.value) return lacking(frame_address);
  const Evaluation return_address = evaluate(rule.return_address, registers, memory_, frame_address.value);
  if (!return_address.value) {
    Failure failure = lacking(return_address);
    if (trust != Trust::kWeakGuess && failure.stop == Stop::kEndOfCopy &&
        check_(cursor, *frame_address.value, false))
      failure.frame_address = *frame_address.value;
    return failure;
  }

  Outcome outcome = Step{*frame_address.value, {{.method = rule.method}, registers}};
  Cursor& caller = std::get<Step>(outcome).caller;
  caller.registers.set(abi_.stack_pointer, frame_address.value);
  for (const Rule::Restore& restore : rule.restores) {
    const Evaluation saved = evaluate(restore.value, registers, memory_, frame_address.value);
    // Tables do not note the pops of an epilogue, after which the register has its value again.
    const bool popped = saved.missing_address && *saved.missing_address < stack_pointer;
    if (!popped) caller.registers.set(restore.number, saved.value);
  }
  if (rule.signal) {
    caller.registers.set(abi_.pc, return_address.value);
    return Step{0, interrupted_frame(caller.registers, Method::kSignalContext)};
  }

  // Only a frame that has made no call can be empty, or be in the middle of a switch to another stack.
  const uint64_t caller_stack_pointer = caller.registers.get(abi_.stack_pointer).value_or(0);
  const bool may_go_down = cursor.frame.interrupted && trust == Trust::kTable;
  if (caller_stack_pointer < stack_pointer && !may_go_down) return damaged();
  if (trust != Trust::kTable && !check_(cursor, *frame_address.value, trust == Trust::kWeakGuess))
    return damaged();
  if (auto failure = place_caller(cursor, *return_address.value, trust, caller)) return *std::move(failure);
  const bool stays = caller_stack_pointer == stack_pointer ||
                     (rule.return_address.size() == 1 && rule.return_address[0].code == DW_OP_bregx);
  if (stays && caller.frame.pc == cursor.frame.pc) return damaged();
  return outcome;
}

// Sets the caller's address, if it can be a return address.
std::optional<Failure> Stepper::place_caller(const Cursor& callee, uint64_t return_address, Trust trust,
                                             Cursor& caller) const {
  return_address = without_authentication(return_address);
  caller.thumb = space_.processor() == Processor::kArm && return_address % 2 == 1;
  caller.frame.pc = return_address - caller.thumb;
  caller.registers.set(abi_.pc, caller.frame.pc);
  const auto refusal = [&](std::string_view why) {
    return Failure{Stop::kBadFrame, fmt::format("the return address of {}, {:#x}, {}",
                                                describe(callee.frame.instruction()), return_address, why)};
  };

  const auto place = space_.place_of(caller.frame.pc - 1);
  const bool readable = place && place->binary->file() != nullptr;
  const ReturnSite site =
      readable ? place->binary->return_site(place->address + 1 + caller.thumb) : ReturnSite();
  caller.context_offset = site.context_offset;
  caller.outermost = site.outermost;
  if (!site.after_call && holds_aarch64_context(caller.registers))
    caller.context_offset = kAarch64ContextOffset;
  caller.frame.signal_return = caller.context_offset.has_value();
  if (caller.frame.signal_return) return std::nullopt;

  if (!place) return refusal("is in no code");
  if (!readable) {
    // Code that was made at run time cannot be checked, but a chain of frame pointers is all that it has.
    const bool believed =
        trust == Trust::kTable || (!place->binary->has_file() && caller.frame.method != Method::kCall);
    return believed ? std::nullopt : std::optional(Failure{Stop::kNoBinary, place->binary->problem()});
  }
  if (site.after_call) {
    const bool right =
        trust != Trust::kWeakGuess || !site.callee || may_have_called({place->binary, *site.callee}, callee);
    return right ? std::nullopt : std::optional(refusal("follows a call to another function"));
  }
  if (trust == Trust::kTable) {
    const Rule* rule = rule_of(caller);
    caller.frame.signal_return = rule != nullptr && rule->signal;
    if (caller.frame.signal_return) return std::nullopt;
    // A fiber's first function returns to the start of one that the program has put on its stack.
    caller.outermost |= place->binary->symbol_at(place->address + 1).function == place->address + 1;
    caller.frame.interrupted = caller.outermost;
    if (caller.outermost) return std::nullopt;
  }
  return refusal("follows no call");
}

// A frame pointer that a function has left alone is its caller's, and would skip that caller. The call shows
// it.
bool Stepper::may_have_called(const AddressSpace::Place& target, const Cursor& callee) const {
  const auto place = space_.place_of(callee.frame.instruction());
  if (!place || place->binary->file() == nullptr) return false;
  const Symbol function = place->binary->symbol_at(place->address);
  const Symbol called = target.binary->symbol_at(target.address);
  if (called.name.ends_with("@plt")) {
    const std::string_view name = called.name.substr(0, called.name.rfind('@'));
    const auto names = place->binary->symbols().aliases(function.function);
    return std::ranges::find(names, name, &SymbolTable::Function::name) != names.end();
  }
  if (place->binary != target.binary) return false;
  if (function.name.empty()) return called.name.empty() && target.address <= place->address;
  return function.function == target.address || function.name == std::string(called.name) + ".cold";
}

// The kernel's record of the vector registers follows the context, and begins with a magic number and its
// size.
bool Stepper::holds_aarch64_context(const Registers& registers) const {
  constexpr uint64_t kVectorRecordOffset = 288, kVectorRecordHeader = 528ULL << 32 | 0x46508001;
  if (space_.processor() != Processor::kAarch64) return false;
  const uint64_t context = registers.get(aarch64::kSp).value_or(0) + kAarch64ContextOffset;
  return memory_.number_at(context + kVectorRecordOffset, 8) == kVectorRecordHeader;
}

// The code takes the bits above the address, whose width depends on the kernel.
uint64_t Stepper::without_authentication(uint64_t address) const {
  if (space_.processor() != Processor::kAarch64) return address;
  const auto low = [&](int bits) { return address & ((uint64_t{1} << bits) - 1); };
  for (const int bits : {52, 48, 47, 42, 39}) {
    if (space_.place_of(low(bits) - 1)) return low(bits);
  }
  return low(48);
}

Outcome Stepper::leave_signal_frame(const Cursor& cursor) const {
  const uint64_t context = cursor.registers.get(abi_.stack_pointer).value_or(0) + *cursor.context_offset;
  const Registers saved = registers_from_signal_context(space_.processor(), memory_.bytes_from(context));
  if (!saved.get(abi_.pc)) return end_of_copy();
  return Step{0, interrupted_frame(saved, Method::kSignalContext)};
}

// For a frame that has done nothing since the call but push some words.
std::optional<Step> Stepper::leave_bare_call(const Cursor& cursor, unsigned pushed_words, Trust trust) const {
  const int64_t size = int64_t{abi_.word_size} * (pushed_words + (abi_.link_register ? 0 : 1));
  const Rule rule{Method::kCall, register_plus(abi_.stack_pointer, size),
                  abi_.link_register ? register_plus(*abi_.link_register, 0) : saved_at(-8)};
  const Outcome outcome = apply(rule, cursor, trust);
  const Step* step = std::get_if<Step>(&outcome);
  return step != nullptr ? std::optional(*step) : std::nullopt;
}

std::optional<Step> Stepper::leave_plt(const Cursor& cursor, const AddressSpace::Place& place) const {
  if (space_.processor() == Processor::kX86_64) {
    // Lazy binding pushes up to two words, neither of which looks like a return address.
    for (const unsigned pushed_words : {0, 1, 2}) {
      if (auto step = leave_bare_call(cursor, pushed_words, Trust::kGuess)) return step;
    }
    return std::nullopt;
  }
  // Only the header of the PLT, which has no name, changes the stack.
  const ElfFile::Section& plt = *plt_at(*place.binary->file(), place.address);
  constexpr uint64_t kLargestHeader = 32;
  const bool in_header = plt.name == ".plt" && place.address - plt.header.sh_addr < kLargestHeader &&
                         place.binary->symbol_at(place.address).name.empty();
  return in_header ? std::nullopt : leave_bare_call(cursor, 0, Trust::kGuess);
}

Outcome Stepper::leave_bad_address(const Cursor& cursor) const {
  // After a return to a bad address, an old link register would mislead. A call leaves its target in a
  // register.
  bool called = !abi_.link_register;
  for (unsigned number = 0; number < abi_.stack_pointer && !called; ++number)
    called = number != abi_.link_register && cursor.registers.get(number) == cursor.frame.pc + cursor.thumb;
  if (auto step = called ? leave_bare_call(cursor, 0, Trust::kGuess) : std::nullopt) return *step;
  return Failure{Stop::kBadFrame, fmt::format("{:#x} is in no code, and no call led there", cursor.frame.pc)};
}

Outcome Stepper::follow_frame_pointer(const Cursor& cursor) const {
  const Failure none{Stop::kNoMethod, describe(cursor.frame.instruction()) +
                                          " has no unwind table, and no guess at its caller holds"};
  const auto place = space_.place_of(cursor.frame.instruction());
  const ElfFile* file = place->binary->file();
  const SymbolTable::Function* function =
      file != nullptr ? place->binary->symbols().find(place->address) : nullptr;
  const bool may_have_record =
      function == nullptr || sets_frame_pointer(*file, function->begin + cursor.thumb, function->end);
  std::optional<Step> by_record;
  for (const FrameRecord& record : kFrameRecords) {
    if (!may_have_record || by_record || record.processor != space_.processor() ||
        record.thumb != cursor.thumb)
      continue;
    const std::optional<uint64_t> pointer = cursor.registers.get(record.frame_pointer);
    if (!pointer || *pointer % abi_.word_size != 0 || pointer < cursor.registers.get(abi_.stack_pointer))
      continue;
    const Outcome outcome = apply(rule_of_record(record, abi_), cursor, Trust::kWeakGuess);
    if (const Step* step = std::get_if<Step>(&outcome)) by_record = *step;
  }
  if (by_record && space_.processor() == Processor::kAarch64) {
    by_record->frame_address = 0;
    by_record->caller.exact_stack_pointer = false;
  }

  // A leaf may have made no record. On aarch64, a link register that points outside the function shows that.
  if (cursor.frame.interrupted && space_.processor() == Processor::kAarch64) {
    const uint64_t link = without_authentication(cursor.registers.get(aarch64::kLr).value_or(0));
    const bool recorded = (by_record && by_record->caller.frame.pc == link) ||
                          in_same_function(space_, link - 1, cursor.frame.pc);
    if (!recorded) {
      const std::optional<Symbol> symbol = space_.symbol_at(cursor.frame.pc);
      by_record = symbol && symbol->function != 0 ? leave_bare_call(cursor, 0, Trust::kGuess) : std::nullopt;
      if (by_record) {
        by_record->frame_address = 0;
        by_record->caller.exact_stack_pointer = false;
      }
    }
  }
  return by_record ? Outcome(*by_record) : none;
}

Outcome Stepper::without_rule(const Cursor& cursor) const {
  const auto place = space_.place_of(cursor.frame.instruction());
  if (!place) return leave_bad_address(cursor);
  const ElfFile* file = place->binary->file();
  if (file == nullptr) {
    if (place->binary->has_file()) return Failure{Stop::kNoBinary, place->binary->problem()};
    if (auto step = cursor.frame.interrupted ? leave_bare_call(cursor, 0, Trust::kWeakGuess) : std::nullopt)
      return *step;
    return follow_frame_pointer(cursor);
  }
  if (!file->is_code(place->address)) return leave_bad_address(cursor);
  if (starts_a_thread(*place) && !cursor.frame.interrupted) return Failure{Stop::kComplete};
  if (cursor.frame.interrupted && plt_at(*file, place->address) != nullptr) {
    if (auto step = leave_plt(cursor, *place)) return *step;
  }
  return follow_frame_pointer(cursor);
}

std::string Stepper::describe(uint64_t address) const {
  const std::optional<Symbol> symbol = space_.symbol_at(address);
  if (!symbol || symbol->path.empty()) return fmt::format("the code at {:#x}", address);
  if (!symbol->name.empty()) return instrument::short_name(instrument::demangle(symbol->name));
  return fmt::format("{}+{:#x}", symbol->path.substr(symbol->path.rfind('/') + 1), symbol->address);
}

}  // namespace calltape::unwind
