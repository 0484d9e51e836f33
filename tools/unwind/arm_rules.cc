#include "tools/unwind/arm_rules.h"

#include "tools/unwind/arm_emulator.h"
#include "tools/unwind/exidx.h"

namespace calltape::unwind::arm {
namespace {

constexpr int kMostInstructions = 1000;
constexpr unsigned kBases[] = {kSp, kThumbFp, kFp, 4, 5, 6, 8, 9, 10, 12, 0, 1, 2, 3};
constexpr unsigned kCalleeSaved[] = {4, 5, 6, 7, 8, 9, 10, 11};

// Runs up to the first instruction that is no plain one and no jump, or to `goal`, which gives Flow::kNext. A
// jump into the PLT or out of the `function`, which may be null, is a tail call and so counts as a return.
Ran run_on(const ElfFile& file, uint64_t address, Machine& machine, const SymbolTable::Function* function,
           std::optional<uint64_t> goal = {}) {
  for (int count = 0; count < kMostInstructions; ++count) {
    if (address == goal) return {Flow::kNext, address};
    const Ran ran = run_instruction(file, address, machine);
    if (ran.flow != Flow::kNext && ran.flow != Flow::kJump) return ran;
    address = ran.next;
    const bool outside = function != nullptr && (address < function->begin || address >= function->end);
    if (ran.flow == Flow::kJump && (outside || plt_at(file, address) != nullptr)) {
      machine[kPc] = machine[kLr];
      return {Flow::kReturn, address};
    }
  }
  return {Flow::kStop, address};
}

std::optional<Rule> rule_between(const Machine& frame, const Machine& caller, Term return_address,
                                 Method method) {
  return frame.rule_for(caller, return_address, method, kBases, kCalleeSaved);
}

// The state at the function's first call after it has saved the link register. Early returns are passed over.
std::optional<Machine> after_prologue(const ElfFile& file, uint64_t address, uint64_t end,
                                      const Machine& entry) {
  Machine machine = entry;
  for (int count = 0; count < kMostInstructions && address < end; ++count) {
    Machine next = machine;
    const Ran ran = run_instruction(file, address, next);
    const bool saved = machine.has_stored(entry[kLr]);
    // The body has begun when control leaves the straight line or the frame begins to shrink.
    const bool shrinks = next[kSp].base == machine[kSp].base && next[kSp].offset > machine[kSp].offset;
    if (saved && (ran.flow != Flow::kNext || shrinks)) return machine;
    machine = ran.flow == Flow::kNext ? next : entry;
    address = ran.flow != Flow::kJump ? ran.next : address + instruction_size(file, address);
  }
  return std::nullopt;
}

// Whether any instruction of the function moves the stack pointer by an amount that is not constant.
bool has_dynamic_frame(const ElfFile& file, uint64_t address, uint64_t end, const Machine& entry) {
  for (; address < end && file.is_code(address); address += instruction_size(file, address)) {
    Machine machine = entry;
    run_instruction(file, address, machine);
    if (machine[kSp].base != kSp) return true;
  }
  return false;
}

std::optional<Rule> prologue_rule(const ElfFile& file, const SymbolTable::Function& function, bool thumb) {
  Origins origins;
  const Machine entry(origins, kAbi);
  std::optional<Machine> frame = after_prologue(file, function.begin + thumb, function.end, entry);
  if (!frame) return std::nullopt;
  // Only a frame pointer stays put in such a function, and elsewhere r7 and fp may be reused for anything.
  const bool dynamic = has_dynamic_frame(file, function.begin + thumb, function.end, entry);
  const unsigned base[] = {!dynamic ? kSp : thumb ? kThumbFp : kFp};
  return frame->rule_for(entry, entry[kLr], Method::kInstructions, base, kCalleeSaved);
}

}  // namespace

std::optional<Rule> exidx_rule(const ElfFile& file, uint64_t pc, bool interrupted) {
  std::optional<std::vector<uint8_t>> opcodes =
      exidx_opcodes(file, (pc & ~uint64_t{1}) - (interrupted ? 0 : 1));
  if (!opcodes) return std::nullopt;
  Origins origins;
  const Machine frame(origins, kAbi);
  Machine caller = frame;
  if (interrupted) {
    const Ran ran = run_on(file, pc, caller, nullptr);
    if (ran.flow == Flow::kReturn) {
      if (auto rule = rule_between(frame, caller, caller[kPc], Method::kExidx)) return rule;
      caller = frame;
    }
    // A tail call may have led into another function.
    if (ran.flow == Flow::kCall) opcodes = exidx_opcodes(file, (ran.next & ~uint64_t{1}) - 1);
    // An indirect jump after the link register was popped is a tail call: the frame has gone.
    if (ran.flow == Flow::kStop && origins.addresses[caller[kLr].base]) opcodes.emplace();
  }
  if (!opcodes || !run_exidx(*opcodes, caller)) return std::nullopt;
  return rule_between(frame, caller, caller[kPc], Method::kExidx);
}

std::optional<Rule> instructions_rule(const ElfFile& file, uint64_t pc, bool interrupted,
                                      const SymbolTable::Function* function) {
  if (interrupted) {
    Origins origins;
    const Machine start(origins, kAbi);
    Machine machine = start;
    const Ran ran = run_on(file, pc, machine, function);
    if (ran.flow == Flow::kReturn) {
      if (auto rule = rule_between(start, machine, machine[kPc], Method::kInstructions)) return rule;
    }
    // It may be in its prologue.
    machine = start;
    if (function != nullptr &&
        run_on(file, function->begin + pc % 2, machine, function, pc).flow == Flow::kNext)
      return rule_between(machine, start, start[kLr], Method::kInstructions);
  }
  return function != nullptr ? prologue_rule(file, *function, pc % 2 == 1) : std::nullopt;
}

}  // namespace calltape::unwind::arm
