#include "instrument/plan.h"

#include <algorithm>

#include "instrument/work.h"

namespace calltape::instrument {
namespace {

using abi::SiteKind;
using Kind = Operation::Kind;

// Less work is not worth a call into the runtime. The limit of a site must fit a short immediate.
constexpr uint32_t kSmallestCharge = 32;

bool is_brief_call(const Operation& call) {
  const bool may_leave = call.kind == Kind::kUntracedCall || call.kind == Kind::kUnknownCall;
  return may_leave && !call.chosen && (call.brief || is_brief(call.name));
}

bool calls_itself(const FunctionModel& function, const Operation& call) {
  return call.kind == Kind::kTracedCall && call.name == function.name;
}

class Planner {
 public:
  explicit Planner(const FunctionModel& function)
      : function_(function), work_(function.blocks), ends_silently_(may_end_silently(function)) {}

  Plan run() && {
    const uint8_t flags = (function_.library ? abi::kLibraryFunction : 0) | function_.list_flags;
    plan_.enter = {Hook::kEvent, SiteKind::kEnter, flags, function_.name, function_.location};
    plan_.enter.signature = function_.signature;
    for (uint32_t block = 0; block < function_.blocks.size(); ++block)
      plan_.blocks.push_back(plan_for(block));
    return std::move(plan_);
  }

 private:
  BlockPlan plan_for(uint32_t block) {
    BlockPlan plan{.work = work_[block].work, .charge = std::nullopt, .operations = {}};
    uint32_t first_laps = work_[block].first_laps;
    if (const std::optional<uint32_t> line = work_[block].charge_line)
      plan.charge = charge(*line, first_laps);
    bool owes = work_[block].owes;
    plan_.counts_work |= owes;
    const bool long_block = work_.is_long(block);
    for (const Operation& operation : function_.blocks[block].operations) {
      OperationPlan& hooks = plan.operations.emplace_back();
      const bool still_owes = work_.owes_after(operation, owes);
      if (owes && !still_owes) {
        hooks.before.push_back(charge(operation.location.line, first_laps));
      } else if (long_block && !owes && work_.makes_event(operation)) {
        hooks.before.push_back(plain(Hook::kStamped, SiteKind::kCharge, operation));
      }
      owes = still_owes;
      if (work_.makes_event(operation)) first_laps = 0;
      plan_.counts_work |= owes;
      add_hooks(operation, hooks);
      if (long_block || work_.is_work_next(block, plan.operations.size()))
        notice_silent_return(operation, hooks);
    }
    return plan;
  }

  // A callee that ends in a tail call into untraced code would otherwise get the time of the work that
  // follows.
  void notice_silent_return(const Operation& call, OperationPlan& hooks) const {
    if (call.tail || call.no_return) return;
    if (!(calls_itself(function_, call) ? ends_silently_ : call.may_end_silently)) return;
    if (call.kind == Kind::kTracedCall) hooks.after = plain(Hook::kStamped, SiteKind::kBack, call);
    const bool may_be_traced =
        call.kind == Kind::kTracedCall || call.kind == Kind::kUnknownCall || call.kind == Kind::kIndirectCall;
    if (may_be_traced && hooks.after) hooks.after->after_silent_return = true;
  }

  // A loop that does not repeat is as quick as straight code, so its first lap need not be charged.
  static Site charge(uint32_t line, uint32_t first_laps) {
    Site site{Hook::kCharge, SiteKind::kCharge, 0, "", {"", line}};
    site.smallest_charge = std::min<uint32_t>(kSmallestCharge + first_laps, INT8_MAX);
    return site;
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
        if (work_.makes_event(operation))
          hooks.before.push_back(plain(Hook::kEvent, SiteKind::kAgain, operation));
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
  const WorkMap work_;
  const bool ends_silently_;
  Plan plan_{};
};

}  // namespace

Plan make_plan(const Target& target, const FunctionModel& function) {
  Plan plan = Planner(function).run();
  if (!target.bare_metal) return plan;
  plan.counts_work = false;
  for (BlockPlan& block : plan.blocks) {
    block.work = 0;
    block.charge.reset();
    for (OperationPlan& hooks : block.operations)
      std::erase_if(hooks.before, [](const Site& site) { return site.kind == SiteKind::kCharge; });
  }
  return plan;
}

bool may_end_silently(const FunctionModel& function) {
  return std::ranges::any_of(function.blocks, [&](const Block& block) {
    return std::ranges::any_of(block.operations, [&](const Operation& call) {
      // A brief callee has no stamp that would leave the budget spent.
      return call.tail && call.may_end_silently && !is_brief_call(call) && call.kind != Kind::kBulk &&
             !calls_itself(function, call);
    });
  });
}

std::optional<ShortBody> short_body(const FunctionModel& function) {
  if (has_loop(function.blocks)) return std::nullopt;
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
