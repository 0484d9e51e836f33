#include "instrument/plan.h"

#include <algorithm>
#include <cstddef>

namespace calltape::instrument {
namespace {

using abi::SiteKind;
using Kind = Operation::Kind;

// Code without loops or events is charged once it is this long.
constexpr uint32_t kLongStretch = 256;

// Walks depth first from each block for which `allowed` holds, through such blocks only. Calls
// `on_cycle(header, size)` for each edge that closes a cycle, and returns the blocks in post-order.
template <typename Allowed, typename OnCycle>
std::vector<uint32_t> walk(const std::vector<Block>& blocks, Allowed allowed, OnCycle on_cycle) {
  enum class Mark : uint8_t { kNew, kOnPath, kDone };
  struct Step {
    uint32_t block;
    size_t next_successor = 0;
  };
  std::vector<Mark> marks(blocks.size(), Mark::kNew);
  std::vector<uint64_t> size_before(blocks.size());
  std::vector<uint32_t> order;
  std::vector<Step> path;
  uint64_t path_size = 0;
  const auto visit = [&](uint32_t block) {
    if (marks[block] != Mark::kNew || !allowed(block)) return;
    marks[block] = Mark::kOnPath;
    size_before[block] = path_size;
    path_size += blocks[block].size;
    path.push_back({block});
  };
  for (uint32_t root = 0; root < blocks.size(); ++root) {
    visit(root);
    while (!path.empty()) {
      const uint32_t block = path.back().block;
      if (path.back().next_successor == blocks[block].successors.size()) {
        marks[block] = Mark::kDone;
        path_size = size_before[block];
        order.push_back(block);
        path.pop_back();
        continue;
      }
      const uint32_t successor = blocks[block].successors[path.back().next_successor++];
      if (marks[successor] == Mark::kOnPath) on_cycle(successor, path_size - size_before[successor]);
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

class Planner {
 public:
  explicit Planner(const FunctionModel& function)
      : function_(function), blocks_(function.blocks), body_repeats_(body_may_repeat(blocks_)) {}

  Plan run() && {
    const uint8_t flags = function_.library ? abi::kLibraryFunction : 0;
    plan_.enter = {Hook::kEvent, SiteKind::kEnter, flags, function_.name, function_.location};
    plan_.blocks.resize(blocks_.size());
    charge_loops();
    charge_long_stretches();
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
        [this](uint32_t header, uint64_t size) {
          const auto lap = static_cast<uint32_t>(std::clamp<uint64_t>(size, 1, kLongStretch));
          uint32_t& work = plan_.blocks[header].work;
          work = work == 0 ? lap : std::min(work, lap);
        });
  }

  void charge_long_stretches() {
    const std::vector<uint32_t> order =
        walk(blocks_, [](uint32_t) { return true; }, [](uint32_t, uint64_t) {});
    std::vector<uint32_t> stretch_before(blocks_.size());
    for (auto block = order.rbegin(); block != order.rend(); ++block) {
      const uint32_t events = events_in(*block);
      uint32_t& work = plan_.blocks[*block].work;
      // Sizes can stand for huge copies, and the work must fit an instruction's immediate.
      const uint32_t size = std::min(blocks_[*block].size, kLongStretch * kLongStretch);
      const uint32_t stretch = stretch_before[*block] + size / (events + 1);
      if (stretch >= kLongStretch) work = std::max(work, stretch);
      if (events != 0 || work != 0) continue;
      for (const uint32_t successor : blocks_[*block].successors) {
        stretch_before[successor] = std::max(stretch_before[successor], stretch);
      }
    }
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
    for (const Operation& operation : blocks_[block].operations) {
      OperationPlan& hooks = plan_.blocks[block].operations.emplace_back();
      const bool still_owes = owes_after(operation, owes);
      if (owes && !still_owes) hooks.before.push_back(plain(Hook::kCharge, SiteKind::kCharge, operation));
      owes = still_owes;
      plan_.counts_work |= owes;
      add_hooks(operation, hooks);
    }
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
    if (call.kind != Kind::kTracedCall && call.kind != Kind::kIndirectCall && is_brief(call.name)) {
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

    const uint8_t flags = call.no_return ? abi::kNoReturn : 0;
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
    if (!call.tail && !call.no_return) hooks.after = back;
  }

  const FunctionModel& function_;
  const std::vector<Block>& blocks_;
  const bool body_repeats_;
  Plan plan_{};
};

}  // namespace

Plan make_plan(const FunctionModel& function) { return Planner(function).run(); }

}  // namespace calltape::instrument
