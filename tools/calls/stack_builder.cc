#include "tools/calls/stack_builder.h"

#include <algorithm>

namespace calltape {
namespace {

using abi::SiteKind;
using End = Call::End;
using Start = Call::Start;
using State = Frame::State;

// A signal handler's frame lies at least this far below the frame that it interrupts. ARM's comes closest.
constexpr int32_t kSignalFrame = frame_units(512);

// Cycles of tail calls are found among this many frames. A longer chain is cut back when it gets this long.
constexpr ptrdiff_t kLongestCycle = 256;
constexpr ptrdiff_t kLongestChain = 4096;

bool may_be_callback(const Frame& outside, uint32_t entered) {
  const int32_t depth = depth_below(outside.call.address, entered);
  return depth > 0 && depth < kLargestStack;
}

// How frames end that another frame's event shows to be off the stack, when `top` is the innermost of them.
End how_left(const Frame& top) { return top.never_comes_back() ? End::kJumped : End::kSuspended; }

}  // namespace

StackBuilder::StackBuilder(StackContext& context, ProcessStacks& process, ThreadId thread)
    : context_(context),
      sink_(context.sink),
      process_(process),
      thread_(thread),
      frames_(1),
      top_(frames_.data()) {
  top_->state = State::kBottom;
  leaf_.thread = thread;
  process_.threads.push_back(this);
}

StackBuilder::~StackBuilder() { std::erase(process_.threads, this); }

void StackBuilder::grow() {
  const size_t used = frames_.size();
  frames_.resize(std::max<size_t>(8, 2 * used));
  for (size_t index = used; index < frames_.size(); ++index) {
    frames_[index].call.thread = thread_;
    frames_[index].call.depth = index - 1;
  }
  top_ = &frames_[used];
}

Frame* StackBuilder::find(FunctionId function, uint32_t address) {
  for (Frame* frame = top_; frame != bottom(); --frame) {
    if (frame->call.address == address && frame->call.function == function) return frame;
  }
  return nullptr;
}

Frame* StackBuilder::chain_start(Frame* frame) {
  while (frame->chained) --frame;
  return frame;
}

// The frame that goes on once this one has returned, and with it all that made tail calls to get here.
Frame* StackBuilder::returns_to(Frame* frame) {
  do frame = chain_start(frame) - 1;
  while (frame->state == State::kTailRefused);
  return frame;
}

// Whether a function entered at this address shows that a frame which left by a tail call is over.
bool StackBuilder::has_returned(Frame* frame, uint32_t entered) {
  if (!frame->leaving || !(frame->is_outside() || frame->state == State::kTailRefused)) return false;
  const int32_t depth = depth_below(frame->call.address, entered);
  if (depth == 0) return true;
  if (frame->is_switching()) return depth < 0 && -depth <= kMostStackArguments;
  const Frame& caller = *returns_to(frame);
  // If untraced code called it, that code may be making its next callback, from deeper down. Events cannot
  // tell that from a callback of the tail call. Either way the new call is under that code, as a backtrace
  // would show.
  if ((caller.state == State::kBottom || caller.is_outside()) && frame->is_outside() &&
      (frame->callee.kind == CalleeKind::kOrdinary || frame->callee.kind == CalleeKind::kBrief) &&
      may_be_callback(*frame, entered)) {
    return true;
  }
  if (caller.state == State::kBottom) return depth < 0;
  const bool within_caller = depth_below(caller.call.address, entered) >= 0;
  // A signal handler on an alternate stack can lie above the frames that it interrupts.
  const bool above_caller = depth_below(caller.call.address, frame->call.address) < 0;
  return within_caller && (depth < 0 || above_caller);
}

// Closes the top frame, which has returned without an event, and those that end with it.
void StackBuilder::close_silently(uint32_t entered, Moment now) {
  const Frame* caller = returns_to(top_);
  const bool to_untraced_code = caller == bottom() || caller->is_outside();
  close_chain(End::kInferred, now);
  while (top_ != caller && (to_untraced_code || has_returned(top_, entered)))
    close_chain(End::kInferred, now);
}

bool StackBuilder::enter_if_expected(FunctionId function, uint32_t address, Moment now) {
  return enter_as_expected(function, address, now);
}

void StackBuilder::any_event(const SiteInfo& site, uint32_t address, Moment now, const Future& future) {
  if (site.kind == SiteKind::kExit) {
    exit(site, address, now);
  } else if (site.kind != SiteKind::kEnter) {
    other_event(site, address, now);
  } else if (some_off_) {
    enter_among_silent(site.function, address, now, future);
  } else if (is_plain_call(*top_, address)) {
    open(site.function, address, now, top_->call.function, kNone, Start::kCalled);
  } else if (!enter_as_expected(site.function, address, now)) {
    enter_unexpectedly(site.function, address, now, future);
  }
}

[[gnu::noinline]] void StackBuilder::enter_unexpectedly(FunctionId function, uint32_t address, Moment now,
                                                        const Future& future) {
  while (true) {
    if (top_->state == State::kGoingOutside) open_untraced_callee();
    if (top_->untraced && top_->is_over_by_next_event()) {
      close(End::kReturned, now);
      top_->state = State::kRunning;
    }
    if (!has_returned(top_, address) && !resume_after_silent_return(address, now)) break;
    close_silently(address, now);
    if (enter_as_expected(function, address, now)) return;
  }
  if (top_->is_outside()) {
    enter_from_outside(function, address, now, future);
    return;
  }
  // What remains is a signal handler, on this stack or another. Or else a callee that passed for traced was
  // not, and an exception or jump ended in it; then the new frame lies where an open one did.
  if (top_ != bottom() && depth_below(top_->call.address, address) <= 0 &&
      depth_below(bottom()[1].call.address, address) >= 0) {
    Frame* frame = top_;
    while (depth_below(frame->call.address, address) < 0) --frame;
    if (frame->call.address == address) unwind_to(chain_start(frame) - 1, End::kJumped, now);
  }
  open(function, address, now, top_->call.function, kNone, Start::kCalled);
}

// Opens the call, if it is the one that the top frame has announced.
[[gnu::always_inline]] inline bool StackBuilder::enter_as_expected(FunctionId function, uint32_t address,
                                                                   Moment now) {
  Frame& caller = *top_;
  const int32_t depth = depth_below(caller.call.address, address);
  const bool same_place = caller.leaving && depth <= 0 && depth > -kRealignment;
  if (!same_place && depth <= 0) return false;
  const auto same_name = [&] { return caller.callee.name == context_.sites.name_of(function); };
  CallSiteId site = kNone;
  switch (caller.state) {
    case State::kCallingTarget:
      if (function != caller.target) return false;
      site = caller.site;
      break;
    case State::kTailCalling:
      if (depth >= kSignalFrame && !same_name()) return false;
      break;
    case State::kGoingOutside:
    case State::kOutside:
      if (!same_name() || caller.untraced) return false;
      if (caller.target != kNone) site = caller.site;
      break;
    default:
      return false;
  }
  caller.state = caller.leaving ? State::kTailRefused : State::kRunning;
  if (same_place) {
    enter_in_chain(function, address, now, site);
  } else {
    open(function, address, now, caller.call.function, site,
         caller.leaving ? Start::kTailCalled : Start::kCalled);
  }
  return true;
}

// A cycle's first lap stays open, so that the outermost call lasts as long as it should. Each later lap ends
// when the next begins.
void StackBuilder::enter_in_chain(FunctionId function, uint32_t address, Moment now, CallSiteId site) {
  const FunctionId caller = top_->call.function;
  const Frame* earlier = top_;
  while (earlier->call.function != function && earlier->chained && top_ - earlier < kLongestCycle) --earlier;
  const bool repeat = earlier->call.function == function;
  const Frame* kept = repeat && earlier->repeat ? earlier - 1 : top_;
  if (!repeat && earlier->chained && (top_ - bottom()) % kLongestCycle == 0 &&
      top_ - chain_start(top_) >= kLongestChain) {
    kept = top_ - kLongestChain / 2;
  }
  while (top_ != kept) close(End::kReturned, now);
  open(function, address, now, caller, site, Start::kTailCalled);
  top_->chained = true;
  top_->repeat = repeat;
}

// A function that switches stacks by a tail call leaves no event when its stack goes on. The first sign may
// be its caller's next call, which takes its place.
bool StackBuilder::resume_after_silent_return(uint32_t address, Moment now) {
  if (!top_->is_outside() && top_ != bottom()) return false;
  const Frame* parked = process_.parked.find_replaced_by(address);
  if (parked == nullptr) return false;
  const uint32_t replaced = parked->call.address;
  if (top_ != bottom() && !top_->is_switching() && !parked->is_switching() &&
      may_be_callback(bottom()[1], address)) {
    // The call may be on the current stack, where the parked frame is one that an unwinding left.
    // Both sides of a switch call the same function, and neither's stack reaches into the other.
    const bool same_callee = top_->callee.name == parked->callee.name && !parked->called_back;
    const bool overlaps =
        depth_below(bottom()[1].call.address, process_.parked.outermost_address(*parked)) >= 0 &&
        depth_below(top_->call.address, process_.parked.outermost_address(*parked)) <= 0;
    if (!same_callee || overlaps) return false;
  }
  const std::vector<Frame> frames = process_.parked.take(*parked);
  unwind_to(bottom(), End::kSuspended, now);
  reopen(frames, Start::kResumed, now);
  while (top_->call.address != replaced) close(End::kInferred, now);
  return true;
}

Suspect StackBuilder::suspect(Frame* frame) {
  Frame* waiting = frame->untraced ? frame - 1 : frame;
  const Frame* outer = waiting - 1;
  while (outer != bottom() && !outer->is_outside()) --outer;
  const Frame* caller = returns_to(waiting);
  return {*waiting, (caller != bottom() ? caller : waiting)->call.address,
          outer != bottom() ? outer : nullptr};
}

// Whether a function that is entered while the top frame waits for untraced code is inside that frame.
bool StackBuilder::is_inside_top(uint32_t entered, const Future& future) {
  if (top_->is_switching()) return false;
  if (!may_be_callback(*top_, entered)) {
    return top_->callee.kind == CalleeKind::kRaisesSignal ||
           (!top_->never_comes_back() && Lookahead::goes_on(top_[top_->untraced ? -1 : 0], future));
  }
  const bool unwinding = top_->never_comes_back();
  if (!unwinding && (top_->called_back || context_.lookahead.is_known_to_call_back(top_->callee)))
    return true;
  // Only untraced code around some open call can end an unwinding without an event.
  const Suspect top = suspect(top_);
  if (top.outer == nullptr && context_.sites.is_main(bottom()[1].call.function)) return true;
  return !unwinding && context_.lookahead.is_callback(top, entered, future);
}

// A callback, a signal handler, the first call on a new stack, or a call after untraced code ended an
// unwinding.
void StackBuilder::enter_from_outside(FunctionId function, uint32_t address, Moment now,
                                      const Future& future) {
  if (!is_inside_top(address, future)) {
    const End end = may_be_callback(*top_, address) && !top_->is_switching() ? End::kJumped : how_left(*top_);
    // Only a frame that waits for untraced code can have a new call under it without an event of its own.
    Frame* frame = top_ - (top_->untraced ? 2 : 1);
    const auto can_call = [&] {
      return frame->is_outside() && !frame->never_comes_back() && may_be_callback(*frame, address) &&
             !context_.lookahead.was_skipped(suspect(frame), address, future);
    };
    const auto is_replaced = [&] {
      if (frame->call.address != address || end == End::kJumped) return false;
      // A chain of tail calls ends without an event only if its last function does.
      Frame* last = frame;
      while (last != top_ && last->state == State::kTailRefused) ++last;
      return last->leaving && has_returned(frame, address);
    };
    while (frame != bottom() && !is_replaced() && (top_->is_switching() || !can_call())) --frame;
    unwind_to(frame, end, now);
    if (has_returned(top_, address)) close_silently(address, now);
  }
  top_->called_back = true;
  const CallSiteId site = top_->is_outside() && !top_->untraced ? top_->site : kNone;
  open(function, address, now, top_->call.function, site, Start::kCalled);
}

// Makes the frame of an event's own function the top one, wherever it is.
void StackBuilder::resume(const SiteInfo& site, uint32_t address, Moment now) {
  if (top_->state == State::kGoingOutside) open_untraced_callee();
  if (some_off_) leave_frames_for_event(site, address);
  const Frame* frame = find(site.function, address);
  if (frame == nullptr) {
    const auto parked = [&] { return process_.parked.find(address, site.function); };
    const bool is_parked = parked() != nullptr || take_from_other_thread(site.function, address);
    const std::vector<Frame> frames = is_parked ? process_.parked.take(*parked()) : std::vector<Frame>();
    // Without a switch or jump, what left by a tail call has simply returned to a caller that the tape never
    // saw.
    while (!is_parked && top_->ends_silently() && !top_->is_switching()) close(End::kInferred, now);
    const bool is_callback = !is_parked && (top_->is_outside() || (some_off_ && top_ != bottom())) &&
                             !top_->is_switching() && may_be_callback(*top_, address);
    if (!is_callback) unwind_to(bottom(), how_left(*top_), now);
    reopen(frames, Start::kResumed, now);
    frame = find(site.function, address);
    if (frame == nullptr) {
      const bool outermost = top_ == bottom();
      open(site.function, address, {now.ns, kUnboundedDoubt}, kNone, kNone, Start::kBeforeTape);
      top_->body_begun = true;
      const bool encloses =
          earlier_frames_.empty() || may_be_callback(*top_, earlier_frames_.back().call.address);
      first_stack_intact_ &= outermost && encloses && site.kind != SiteKind::kLanded;
      if (first_stack_intact_) earlier_frames_.push_back(*top_);
      frame = top_;
    }
  }
  const bool landed = site.kind == SiteKind::kLanded;
  if (landed && frame != top_ && top_->is_outside() && !top_->called_back)
    context_.lookahead.note_unwinding(top_->callee);
  if (landed ? (site.flags & abi::kLandingPad) != 0 : top_->is_throwing()) {
    while (top_ != frame) close(End::kThrown, now);
  } else if (landed) {
    unwind_to(frame, End::kJumped, now);
  } else {
    const Frame* silent = frame;
    while (silent != top_ && silent[1].ends_silently()) ++silent;
    unwind_to(silent, how_left(*top_), now);
    // Before a charge, some of the time since the tail call was the caller's own, and nearly all if that was
    // brief.
    Moment end = site.kind == SiteKind::kCharge ? Moment{now.ns, kUnboundedDoubt} : now;
    if (site.kind == SiteKind::kCharge && top_->is_outside() && top_->callee.kind == CalleeKind::kBrief &&
        !top_->called_back) {
      end.ns = top_->went_outside_ns;
    }
    while (top_ != frame) close(top_->leaving ? End::kInferred : End::kReturned, end);
  }
  top_->state = State::kRunning;
}

// A thread that switched from a fiber to untraced code still has the fiber's frames. Parks them.
bool StackBuilder::take_from_other_thread(FunctionId function, uint32_t address) {
  for (StackBuilder* other : process_.threads) {
    if (other == this || !other->top_->is_outside() || other->latest_ns_ < process_.stale_before_ns ||
        other->find(function, address) == nullptr) {
      continue;
    }
    if (other->top_->state == State::kGoingOutside) other->open_untraced_callee();
    const Frame* kept = other->chain_start(other->find(function, address)) - 1;
    while (kept != other->bottom() && !kept->is_outside()) --kept;
    other->unwind_to(kept, End::kSuspended, {other->latest_ns_, 0});
    return process_.parked.find(address, function) != nullptr;
  }
  return false;
}

// Closes and parks the frames inside `kept`.
void StackBuilder::unwind_to(const Frame* kept, End end, Moment now) {
  const Frame* innermost = top_;
  if (kept == bottom() && top_ != kept) first_stack_intact_ = false;
  while (top_ != kept) close(end, now);
  process_.parked.park({kept + 1, innermost + 1});
}

void StackBuilder::reopen(std::span<const Frame> frames, Start start, Moment now) {
  for (const Frame& old : frames) {
    Frame& frame = push();
    const uint32_t depth = frame.call.depth;
    frame = old;
    frame.call.thread = thread_;
    frame.call.depth = depth;
    frame.call.start = start;
    frame.call.opened_ns = frame.went_outside_ns = now.ns;
    frame.call.begin_ns =
        std::min(frame.call.begin_ns, now.ns);  // The clocks of two threads may differ a little.
    frame.inner_ns = 0;
    if (&old == frames.data()) frame.chained = frame.repeat = false;
    if (start == Start::kBeforeTape) {
      frame.call.serial = context_.next_serial++;
      frame.call.begin_ns = now.ns;
      frame.begin_doubt_ns = kUnboundedDoubt;
      if (frame.has_values) frame.values = frame.values->fork();
    }
    sink_.open(frame.call);
  }
}

void StackBuilder::inherit(std::span<const Frame> frames, Moment now) {
  reopen(frames, Start::kBeforeTape, now);
  if (top_->state == State::kGoingOutside) top_->state = State::kOutside;  // That call was the parent's.
}

void StackBuilder::other_event(const SiteInfo& site, uint32_t address, Moment now) {
  const bool on_top = top_->call.address == address && top_->call.function == site.function;
  if (!on_top || top_->state == State::kGoingOutside) resume(site, address, now);
  Frame& frame = *top_;
  switch (site.kind) {
    case SiteKind::kTail:
      frame.leaving = true;
      frame.state = State::kTailCalling;
      frame.callee = site.callee;
      break;
    case SiteKind::kOut:
      frame.site = site.call_site;
      frame.target = kNone;
      frame.leaving |= (site.flags & abi::kBriefTail) != 0;
      go_outside(
          site.callee,
          (context_.library_calls || (site.flags & abi::kChosen) != 0) && site.callee.function != kNone, now);
      if (frame.state == State::kOutside && frame.is_over_by_next_event()) frame.state = State::kRunning;
      break;
    case SiteKind::kIndirect:
      frame.site = site.call_site;
      frame.state = State::kAwaitingTarget;
      break;
    default:
      frame.state = State::kRunning;
      frame.leaving = false;
      if (site.kind == SiteKind::kAgain && std::exchange(frame.body_begun, true)) {
        enter_in_chain(site.function, address, now, kNone);
        top_->body_begun = true;
      }
  }
}

void StackBuilder::go_outside(const Callee& callee, bool as_call, Moment now) {
  top_->callee = callee;
  top_->called_back = false;
  top_->state = as_call ? State::kGoingOutside : State::kOutside;
  top_->went_outside_ns = now.ns;
  coming_callee_has_values_ = false;
}

// Waits until the next event, which may show that the callee is traced after all.
void StackBuilder::open_untraced_callee() {
  top_->state = State::kOutside;
  open(top_->callee.function, top_->call.address, {top_->went_outside_ns, 0}, top_->call.function,
       top_->target != kNone ? top_->site : kNone, top_->leaving ? Start::kTailCalled : Start::kCalled);
  const Frame& caller = top_[-1];
  top_->has_values = coming_callee_has_values_;
  if (top_->has_values) std::swap(top_->values, coming_callee_values_);
  top_->untraced = true;
  if (caller.callee.kind == CalleeKind::kBrief) top_->begin_doubt_ns = kUnboundedDoubt;
  top_->chained = top_->leaving = caller.leaving;
  go_outside(caller.callee, false, {caller.went_outside_ns, 0});
}

Frame* StackBuilder::untraced_callee_of(FunctionId function, uint32_t address) {
  if (top_->state == State::kGoingOutside) open_untraced_callee();
  Frame* caller = find(function, address);
  return caller != nullptr && caller != top_ && caller[1].untraced ? caller + 1 : nullptr;
}

Frame& StackBuilder::running_frame() {
  Frame* frame = top_;
  while (frame->untraced || (frame->leaving && (frame->is_outside() || frame->state == State::kTailRefused)))
    --frame;
  return *frame;
}

void StackBuilder::before_note(Moment now) {
  if (top_->state == State::kGoingOutside) open_untraced_callee();
  if (!some_off_) return;
  while (top_->leaving && top_->state != State::kTailRefused) close_chain(End::kInferred, lower_bound());
  latest_ns_ = now.ns;
}

[[gnu::noinline]] void StackBuilder::close_with_values(Frame& frame) {
  frame.values->decode(context_.values);
  frame.call.values = &context_.values;
  sink_.close(frame.call);
  frame.call.values = nullptr;
}

// A signal handler may have run since the indirect event, and left by a tail call.
Frame* StackBuilder::frame_awaiting_target(Moment now) {
  const Frame* frame = top_;
  while (frame->state != State::kAwaitingTarget && frame->ends_silently()) --frame;
  if (frame->state != State::kAwaitingTarget) return nullptr;
  while (top_ != frame) close(End::kInferred, now);
  return top_;
}

void StackBuilder::traced_target(FunctionId target, Moment now) {
  if (Frame* frame = frame_awaiting_target(now)) {
    frame->state = State::kCallingTarget;
    frame->target = target;
  }
}

void StackBuilder::untraced_target(const Callee& target, Moment now) {
  if (Frame* frame = frame_awaiting_target(now)) {
    frame->target = target.function;
    go_outside(target, true, now);
  }
}

void StackBuilder::cut(int64_t last_event_ns) { close_all({last_event_ns, kUnboundedDoubt}, std::nullopt); }

std::vector<Frame> StackBuilder::cut_and_suspend(size_t count, int64_t last_event_ns) {
  if (top_->state == State::kGoingOutside) open_untraced_callee();
  while (top_ != bottom())
    close(frames().size() > count ? End::kUnfinished : End::kSuspended, {last_event_ns, kUnboundedDoubt});
  return {bottom() + 1, bottom() + 1 + count};
}

void StackBuilder::begin_segment(bool some_off, int64_t stale_before_ns) {
  some_off_ = some_off;
  first_stack_intact_ = true;
  earlier_frames_.clear();
  process_.stale_before_ns = std::max(process_.stale_before_ns, stale_before_ns);
  process_.parked.abandon_before(stale_before_ns);
}

void StackBuilder::close_all(Moment last_event, std::optional<int64_t> end_ns) {
  first_stack_intact_ = false;
  if (top_->state == State::kGoingOutside) open_untraced_callee();
  // Another thread may go on with a fiber that this one switched away from.
  if (top_->is_switching()) unwind_to(bottom(), End::kSuspended, last_event);
  // The thread itself has ended if it is unwinding, or if nothing is left that would have an exit event.
  const bool all_leaving = std::ranges::all_of(frames(), &Frame::leaving);
  const Moment end = !end_ns || all_leaving || top_->is_throwing()
                         ? last_event
                         : Moment{std::max(*end_ns, last_event.ns), 0};
  while (top_ != bottom()) {
    if (all_leaving) {
      close(End::kInferred, end_ns ? Moment{end.ns, std::max(*end_ns - end.ns, int64_t{0})} : end);
    } else {
      close(End::kUnfinished, end);
    }
  }
}

}  // namespace calltape
