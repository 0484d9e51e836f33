#include "instrument/plan.h"

#include <algorithm>
#include <cstddef>
#include <span>

namespace calltape::instrument {
namespace {

using abi::SiteKind;
using Kind = Operation::Kind;

// Code without loops or events is charged once it is this long.
constexpr uint32_t kLongStretch = 256;
// A block with more successors than this is an interpreter's dispatch.
constexpr size_t kWidestBranch = 8;

struct Lap {
  uint64_t size = 0;
  uint32_t dispatches = 0;
};

// Walks depth first from each block for which `allowed` holds, through such blocks only. Calls
// `on_cycle(header, lap)` for each edge that closes a cycle, and returns the blocks in post-order.
template <typename Allowed, typename OnCycle>
std::vector<uint32_t> walk(const std::vector<Block>& blocks, Allowed allowed, OnCycle on_cycle) {
  enum class Mark : uint8_t { kNew, kOnPath, kDone };
  struct Step {
    uint32_t block;
    size_t next_successor = 0;
  };
  std::vector<Mark> marks(blocks.size(), Mark::kNew);
  std::vector<Lap> path_before(blocks.size());
  std::vector<uint32_t> order;
  std::vector<Step> path;
  Lap whole_path;
  const auto visit = [&](uint32_t block) {
    if (marks[block] != Mark::kNew || !allowed(block)) return;
    marks[block] = Mark::kOnPath;
    path_before[block] = whole_path;
    whole_path.size += blocks[block].size;
    whole_path.dispatches += blocks[block].successors.size() > kWidestBranch ? 1 : 0;
    path.push_back({block});
  };
  for (uint32_t root = 0; root < blocks.size(); ++root) {
    visit(root);
    while (!path.empty()) {
      const uint32_t block = path.back().block;
      if (path.back().next_successor == blocks[block].successors.size()) {
        marks[block] = Mark::kDone;
        whole_path = path_before[block];
        order.push_back(block);
        path.pop_back();
        continue;
      }
      const uint32_t successor = blocks[block].successors[path.back().next_successor++];
      if (marks[successor] == Mark::kOnPath) {
        const Lap& before = path_before[successor];
        on_cycle(successor, Lap{whole_path.size - before.size, whole_path.dispatches - before.dispatches});
      }
      visit(successor);
    }
  }
  return order;
}

bool reaches_itself(const std::vector<Block>& blocks, uint32_t start) {
  std::vector<bool> seen(blocks.size());
  std::vector<uint32_t> pending = {start};
  while (!pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    for (const uint32_t successor : blocks[block].successors) {
      if (successor == start) return true;
      if (!seen[successor]) pending.push_back(successor);
      seen[successor] = true;
    }
  }
  return false;
}

// Whether the optimiser turned a call of the function to itself into a loop around the marker.
bool body_may_repeat(const std::vector<Block>& blocks) {
  std::vector<uint32_t> marked;
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    for (const Operation& operation : blocks[block].operations) {
      if (operation.kind == Kind::kAgainMarker) marked.push_back(block);
    }
  }
  return marked.size() > 1 || (marked.size() == 1 && reaches_itself(blocks, marked.front()));
}

bool is_brief_call(const Operation& call) {
  const bool may_leave = call.kind == Kind::kUntracedCall || call.kind == Kind::kUnknownCall;
  return may_leave && !call.chosen && (call.brief || is_brief(call.name));
}

class Planner {
 public:
  explicit Planner(const FunctionModel& function)
      : function_(function), blocks_(function.blocks), body_repeats_(body_may_repeat(blocks_)) {}

  Plan run() && {
    const uint8_t flags = (function_.library ? abi::kLibraryFunction : 0) | function_.list_flags;
    plan_.enter = {Hook::kEvent, SiteKind::kEnter, flags, function_.name, function_.location};
    plan_.enter.signature = function_.signature;
    plan_.blocks.resize(blocks_.size());
    charge_loops();
    charge_long_stretches();
    find_blocks_that_start_with_work();
    const std::vector<bool> owes_at_start = find_blocks_that_owe();
    for (uint32_t block = 0; block < blocks_.size(); ++block) place_hooks(block, owes_at_start[block]);
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool makes_event(const Operation& operation) const {
    return operation.kind == Kind::kAgainMarker ? body_repeats_ : operation.kind != Kind::kBulk;
  }

  [[nodiscard]] uint32_t events_in(uint32_t block) const {
    return std::ranges::count_if(blocks_[block].operations,
                                 [this](const Operation& operation) { return makes_event(operation); });
  }

  // Every cycle without events, reducible or not, gets a block that counts its shortest known lap.
  void charge_loops() {
    std::vector<bool> silent(blocks_.size());
    for (uint32_t block = 0; block < blocks_.size(); ++block) silent[block] = events_in(block) == 0;
    walk(
        blocks_, [&](uint32_t block) { return silent[block]; },
        [this](uint32_t header, const Lap& lap) {
          const auto size = static_cast<uint32_t>(std::clamp<uint64_t>(lap.size, 1, kLongStretch));
          uint32_t& work = plan_.blocks[header].work;
          work = work == 0 ? size : std::min(work, size);
          if (lap.dispatches != 0) dispatch_loops_[header] = true;
        });
  }

  // Whether a block has a long way between its events, as one with a large copy of a constant size does.
  [[nodiscard]] bool is_long(uint32_t block) const {
    return blocks_[block].size / (events_in(block) + 1) >= kLongStretch;
  }

  void charge_long_stretches() {
    std::vector<uint32_t> order = walk(blocks_, [](uint32_t) { return true; }, [](uint32_t, const Lap&) {});
    std::ranges::reverse(order);
    std::vector<uint32_t> stretch_before(blocks_.size());
    for (const uint32_t block : order) {
      const uint32_t events = events_in(block);
      uint32_t& work = plan_.blocks[block].work;
      // Sizes can stand for huge copies, and the work must fit an instruction's immediate.
      const uint32_t own = std::min(blocks_[block].size / (events + 1), kLongStretch * kLongStretch);
      if (stretch_before[block] + own >= kLongStretch) work = std::max(work, stretch_before[block] + own);
      // What is charged at the start of a block does not cover what follows its last event.
      const uint32_t left = events != 0 ? (is_long(block) ? own : 0)
                            : work != 0 ? 0
                                        : stretch_before[block] + own;
      for (const uint32_t successor : blocks_[block].successors) {
        stretch_before[successor] = std::max(stretch_before[successor], left);
      }
    }
  }

  // Whether a loop or a copy may run before the next event, from the start of each block. Interpreters do not
  // count: they would pay after every call, and seldom run long without one.
  void find_blocks_that_start_with_work() {
    std::vector<std::vector<uint32_t>> predecessors(blocks_.size());
    std::vector<uint32_t> pending;
    for (uint32_t block = 0; block < blocks_.size(); ++block) {
      for (const uint32_t successor : blocks_[block].successors) predecessors[successor].push_back(block);
      const bool works = plan_.blocks[block].work != 0 || next_operation(block, 0) == Kind::kBulk;
      if (works && !dispatch_loops_[block]) pending.push_back(block);
    }
    while (!pending.empty()) {
      const uint32_t block = pending.back();
      pending.pop_back();
      if (starts_with_work_[block]) continue;
      starts_with_work_[block] = true;
      for (const uint32_t predecessor : predecessors[block]) {
        if (!next_operation(predecessor, 0) && !dispatch_loops_[predecessor]) pending.push_back(predecessor);
      }
    }
  }

  [[nodiscard]] std::optional<Kind> next_operation(uint32_t block, size_t from) const {
    for (const Operation& operation : std::span(blocks_[block].operations).subspan(from)) {
      if (makes_event(operation) || operation.kind == Kind::kBulk) return operation.kind;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_work_next(uint32_t block, size_t from) const {
    if (const std::optional<Kind> next = next_operation(block, from)) return next == Kind::kBulk;
    return std::ranges::any_of(blocks_[block].successors,
                               [this](uint32_t successor) { return starts_with_work_[successor]; });
  }

  // Whether the work counter may be above 0 after an operation. Nothing can go before a landing pad.
  [[nodiscard]] bool owes_after(const Operation& operation, bool owes) const {
    if (operation.kind == Kind::kBulk) return true;
    return owes && (!makes_event(operation) || operation.kind == Kind::kLandingPad);
  }

  [[nodiscard]] std::vector<bool> find_blocks_that_owe() const {
    std::vector<bool> owes_at_start(blocks_.size());
    std::vector<uint32_t> pending;
    for (uint32_t block = 0; block < blocks_.size(); ++block) {
      owes_at_start[block] = plan_.blocks[block].work != 0;
      pending.push_back(block);
    }
    while (!pending.empty()) {
      const uint32_t block = pending.back();
      pending.pop_back();
      bool owes = owes_at_start[block];
      for (const Operation& operation : blocks_[block].operations) owes = owes_after(operation, owes);
      if (!owes) continue;
      for (const uint32_t successor : blocks_[block].successors) {
        if (!owes_at_start[successor]) pending.push_back(successor);
        owes_at_start[successor] = true;
      }
    }
    return owes_at_start;
  }

  void place_hooks(uint32_t block, bool owes) {
    plan_.counts_work |= owes;
    const bool long_block = is_long(block);
    for (const Operation& operation : blocks_[block].operations) {
      OperationPlan& hooks = plan_.blocks[block].operations.emplace_back();
      const bool still_owes = owes_after(operation, owes);
      if (owes && !still_owes) {
        hooks.before.push_back(plain(Hook::kCharge, SiteKind::kCharge, operation));
      } else if (long_block && !owes && makes_event(operation)) {
        hooks.before.push_back(plain(Hook::kStamped, SiteKind::kCharge, operation));
      }
      owes = still_owes;
      plan_.counts_work |= owes;
      add_hooks(operation, hooks);
      if (long_block || is_work_next(block, plan_.blocks[block].operations.size()))
        notice_silent_return(operation, hooks);
    }
  }

  // A callee that ends in a tail call into untraced code would otherwise get the time of the work that
  // follows.
  static void notice_silent_return(const Operation& call, OperationPlan& hooks) {
    if (call.tail || call.no_return) return;
    if (call.kind == Kind::kTracedCall) hooks.after = plain(Hook::kStamped, SiteKind::kBack, call);
    const bool may_be_traced =
        call.kind == Kind::kTracedCall || call.kind == Kind::kUnknownCall || call.kind == Kind::kIndirectCall;
    if (may_be_traced && hooks.after) hooks.after->after_silent_return = true;
  }

  static Site plain(Hook hook, SiteKind kind, const Operation& operation, uint8_t flags = 0) {
    return {hook, kind, flags, "", {"", operation.location.line}};
  }

  static Site named(Hook hook, SiteKind kind, const Operation& operation, uint8_t flags = 0) {
    return {hook, kind, flags, operation.name, operation.location};
  }

  void add_hooks(const Operation& operation, OperationPlan& hooks) const {
    switch (operation.kind) {
      case Kind::kTracedCall:
      case Kind::kUntracedCall:
      case Kind::kUnknownCall:
      case Kind::kIndirectCall:
        add_call_hooks(operation, hooks);
        break;
      case Kind::kReturnsTwice: {
        // The second return of setjmp follows an out event, which has it stamped. That of vfork does not.
        const Hook hook = operation.name.ends_with("vfork") ? Hook::kStamped : Hook::kEvent;
        hooks.after = plain(hook, SiteKind::kLanded, operation);
        break;
      }
      case Kind::kBlockingAsm:
        hooks.before.push_back(named(Hook::kOut, SiteKind::kOut, operation, abi::kAssembly));
        hooks.after = plain(Hook::kStamped, SiteKind::kBack, operation);
        break;
      case Kind::kLandingPad:
        hooks.after = plain(Hook::kStamped, SiteKind::kLanded, operation, abi::kLandingPad);
        break;
      case Kind::kAgainMarker:
        if (body_repeats_) hooks.before.push_back(plain(Hook::kEvent, SiteKind::kAgain, operation));
        break;
      case Kind::kReturn:
        hooks.before.push_back(plain(Hook::kExit, SiteKind::kExit, operation));
        break;
      case Kind::kBulk:
        break;
    }
  }

  void add_call_hooks(const Operation& call, OperationPlan& hooks) const {
    if (is_brief_call(call)) {
      const uint8_t flags = abi::kBrief | (call.tail ? abi::kBriefTail : 0);
      hooks.before.push_back(named(Hook::kEvent, SiteKind::kOut, call, flags));
      return;
    }
    const bool may_be_traced_directly = call.kind == Kind::kTracedCall || call.kind == Kind::kUnknownCall;
    if (call.tail) {
      hooks.before.push_back(may_be_traced_directly ? named(Hook::kEvent, SiteKind::kTail, call)
                                                    : plain(Hook::kEvent, SiteKind::kTail, call));
    } else if (may_be_traced_directly && (call.stack_arguments || function_.dynamic_stack)) {
      // An earlier callee may have left by a tail call into untraced code, with no exit event. The reader
      // would take a callee with a lower frame address for a callback of that code.
      hooks.before.push_back(plain(Hook::kEvent, SiteKind::kCall, call));
    }
    if (call.kind == Kind::kTracedCall) return;

    const uint8_t flags = (call.no_return ? abi::kNoReturn : 0) | (call.chosen ? abi::kChosen : 0);
    Site back = plain(Hook::kStamped, SiteKind::kBack, call);
    if (call.kind == Kind::kIndirectCall) {
      hooks.before.push_back(named(Hook::kIndirect, SiteKind::kIndirect, call, flags));
      back.hook = Hook::kIndirectBack;
    } else if (call.kind == Kind::kUnknownCall) {
      hooks.before.push_back(named(Hook::kCheckedOut, SiteKind::kOut, call, flags));
      back.hook = Hook::kCheckedBack;
      back.name = call.name;
    } else {
      hooks.before.push_back(named(Hook::kOut, SiteKind::kOut, call, flags));
    }
    hooks.before.back().signature = call.signature;
    if (!call.tail && !call.no_return) hooks.after = back;
  }

  const FunctionModel& function_;
  const std::vector<Block>& blocks_;
  const bool body_repeats_;
  std::vector<bool> dispatch_loops_ = std::vector<bool>(blocks_.size());  // By their headers.
  std::vector<bool> starts_with_work_ = std::vector<bool>(blocks_.size());
  Plan plan_{};
};

}  // namespace

Plan make_plan(const Target& target, const FunctionModel& function) {
  Plan plan = Planner(function).run();
  if (!target.bare_metal) return plan;
  plan.counts_work = false;
  for (BlockPlan& block : plan.blocks) {
    block.work = 0;
    for (OperationPlan& hooks : block.operations)
      std::erase_if(hooks.before, [](const Site& site) { return site.kind == SiteKind::kCharge; });
  }
  return plan;
}

std::optional<ShortBody> short_body(const FunctionModel& function) {
  bool has_loop = false;
  walk(function.blocks, [](uint32_t) { return true; }, [&](uint32_t, const Lap&) { has_loop = true; });
  if (has_loop) return std::nullopt;
  ShortBody body;
  for (const Block& block : function.blocks) {
    body.size += std::min(block.size, kLongStretch);
    if (body.size >= kLongStretch) return std::nullopt;
    for (const Operation& operation : block.operations) {
      if (operation.kind == Kind::kReturn || operation.kind == Kind::kLandingPad) continue;
      if (operation.kind != Kind::kTracedCall && !operation.no_return && !is_brief_call(operation))
        return std::nullopt;
      body.makes_calls = true;
    }
  }
  return body;
}

}  // namespace calltape::instrument
