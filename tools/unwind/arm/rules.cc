#include "tools/unwind/arm/rules.h"

#include <absl/container/flat_hash_set.h>

#include <deque>

#include "tools/unwind/arm/emulator.h"
#include "tools/unwind/arm/exidx.h"

namespace calltape::unwind::arm {
namespace {

constexpr size_t kMostInstructions = 4000;
constexpr unsigned kBases[] = {kSp, kThumbFp, kFp, 4, 5, 6, 8, 9, 10};
constexpr unsigned kCalleeSaved[] = {4, 5, 6, 7, 8, 9, 10, 11};

// Visits the instructions that can be reached from an address, those with the fewest calls on the way first.
class Paths {
 public:
  // The function may be null.
  Paths(const ElfFile& file, const SymbolTable::Function* function, uint64_t address, const Machine& start,
        bool past_calls)
      : file_(file), function_(function), past_calls_(past_calls), pending_{{address, start}} {}

  struct Point {
    uint64_t address;
    Machine machine;
  };

  struct Visit {
    Point before;
    Machine after;
    Flow flow;  // A tail call counts as a return.
    uint64_t next;
  };

  std::optional<Visit> next() {
    while (!pending_.empty() && seen_.size() < kMostInstructions) {
      const Point point = std::move(pending_.front());
      pending_.pop_front();
      if (seen_.insert(point.address).second) return visit(point);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool inside(uint64_t address) const {
    return function_ != nullptr ? address >= function_->begin && address < function_->end
                                : plt_at(file_, address) == nullptr;
  }

  Visit visit(const Point& point) {
    Machine machine = point.machine;
    Ran ran = run_instruction(file_, point.address, machine);
    // An indirect jump after the link register was popped is a tail call too.
    const bool popped = machine[kLr].base >= Machine::kRegisters && machine.is_preserved(machine[kLr]) &&
                        machine[kSp].offset > 0;
    if ((ran.flow == Flow::kJump && !inside(ran.target)) || (ran.flow == Flow::kStop && popped)) {
      machine[kPc] = machine[kLr];
      ran.flow = Flow::kReturn;
    }
    if ((ran.flow == Flow::kJump || ran.flow == Flow::kBranch) && inside(ran.target))
      pending_.push_front({ran.target, machine});
    if ((ran.flow == Flow::kNext || ran.flow == Flow::kBranch) && inside(ran.next))
      pending_.push_front({ran.next, machine});
    if (ran.flow == Flow::kCall && past_calls_ && inside(ran.next)) {
      pending_.push_back({ran.next, machine});
      pending_.back().machine[kLr] = machine.unknown();
    }
    return {point, std::move(machine), ran.flow, ran.next};
  }

  const ElfFile& file_;
  const SymbolTable::Function* function_;
  bool past_calls_;
  std::deque<Point> pending_;
  absl::flat_hash_set<uint64_t> seen_;
};

std::optional<Rule> rule_between(const Machine& frame, const Machine& caller, Term return_address,
                                 Method method) {
  return frame.rule_for(caller, return_address, method, kBases, kCalleeSaved);
}

std::optional<Rule> rule_by_return(const ElfFile& file, const SymbolTable::Function* function, uint64_t pc,
                                   bool interrupted) {
  Origins origins;
  Machine frame(origins, kAbi);
  const Machine start = frame;
  // After a call the link register is lost: a path that returns through it has run into another function.
  if (!interrupted) frame[kLr] = frame.unknown();
  for (Paths paths(file, function, pc, start, true); const auto visit = paths.next();) {
    if (visit->flow != Flow::kReturn) continue;
    if (auto rule = rule_between(frame, visit->after, visit->after[kPc], Method::kInstructions)) return rule;
  }
  return std::nullopt;
}

// Takes the frame to be as it is at the function's first call or switch.
std::optional<Rule> rule_by_prologue(const ElfFile& file, const SymbolTable::Function& function, bool thumb) {
  Origins origins;
  const Machine entry(origins, kAbi);
  std::optional<Machine> frame;
  bool dynamic = false;
  for (Paths paths(file, &function, function.begin + thumb, entry, true); const auto visit = paths.next();) {
    const bool in_body =
        visit->flow == Flow::kCall || (visit->flow == Flow::kStop && visit->after[kSp].offset < 0);
    if (!frame && in_body && visit->after.has_stored(entry[kLr])) frame = visit->after;
    dynamic |= visit->after[kSp].base != kSp;
  }
  if (!frame) return std::nullopt;
  // Only a frame pointer stays put where there is alloca, and elsewhere r7 and fp may be reused for anything.
  const unsigned base[] = {!dynamic ? kSp : thumb ? kThumbFp : kFp};
  return frame->rule_for(entry, entry[kLr], Method::kInstructions, base, kCalleeSaved);
}

// Where the nearest instructions before the pc begin that build a frame and save the link register.
std::optional<uint64_t> prologue_before(const ElfFile& file, uint64_t pc) {
  constexpr uint64_t kLargestFunction = 4096;
  const uint64_t step = pc % 2 == 1 ? 2 : 4;
  Origins origins;
  const Machine entry(origins, kAbi);
  const auto grows = [&](uint64_t address, Machine& machine) {
    const Ran ran = run_instruction(file, address, machine = entry);
    return machine[kSp].base == kSp && machine[kSp].offset < 0 ? ran.next : 0;
  };
  Machine machine = entry;
  for (uint64_t address = pc - step; pc - address < kLargestFunction; address -= step) {
    if (grows(address, machine) == 0 || !machine.has_stored(entry[kLr])) continue;
    // A function with variable arguments pushes those first.
    return grows(address - step, machine) == address ? address - step : address;
  }
  return std::nullopt;
}

// Runs the function from its start to the frame's own instruction.
std::optional<Rule> rule_by_path(const ElfFile& file, const SymbolTable::Function* function, uint64_t begin,
                                 uint64_t pc, bool interrupted) {
  Origins origins;
  const Machine entry(origins, kAbi);
  for (Paths paths(file, function, begin, entry, true); const auto visit = paths.next();) {
    const bool arrived =
        interrupted ? visit->before.address == pc : visit->flow == Flow::kCall && visit->next == pc;
    if (arrived && (interrupted || visit->after.has_stored(entry[kLr])))
      return rule_between(visit->before.machine, entry, entry[kLr], Method::kInstructions);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Rule> exidx_rule(const ElfFile& file, uint64_t pc, bool interrupted) {
  std::optional<std::vector<uint8_t>> opcodes =
      exidx_opcodes(file, (pc & ~uint64_t{1}) - (interrupted ? 0 : 1));
  if (!opcodes) return std::nullopt;
  Origins origins;
  const Machine frame(origins, kAbi);
  Machine caller = frame;
  for (Paths paths(file, nullptr, pc, frame, false);
       const auto visit = interrupted ? paths.next() : std::nullopt;) {
    if (visit->flow == Flow::kReturn) {
      if (auto rule = rule_between(frame, visit->after, visit->after[kPc], Method::kExidx)) return rule;
    }
    // A tail call may have led into another function, so it is the call's entry that counts.
    auto at_call = visit->flow == Flow::kCall ? exidx_opcodes(file, visit->before.address) : std::nullopt;
    if (at_call) {
      opcodes = std::move(at_call);
      caller = visit->after;
      break;
    }
  }
  if (!run_exidx(*opcodes, caller)) return std::nullopt;
  return rule_between(frame, caller, caller[kPc], Method::kExidx);
}

std::optional<Rule> instructions_rule(const ElfFile& file, uint64_t pc, bool interrupted,
                                      const SymbolTable::Function* function) {
  // The way from the start is the surer one for a call, which may not return.
  std::optional<Rule> rule;
  if (function != nullptr && !interrupted) rule = rule_by_prologue(file, *function, pc % 2 == 1);
  if (!rule) rule = rule_by_return(file, function, pc, interrupted);
  if (rule) return rule;
  const std::optional<uint64_t> begin =
      function != nullptr ? function->begin + pc % 2 : prologue_before(file, pc);
  if (begin) rule = rule_by_path(file, function, *begin, pc, interrupted);
  // What no path reaches is a case of a switch.
  return !rule && function != nullptr && interrupted ? rule_by_prologue(file, *function, pc % 2 == 1) : rule;
}

}  // namespace calltape::unwind::arm
