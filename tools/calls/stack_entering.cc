// The rules of StackBuilder for an enter event: whose call it is, and which calls it shows to be over.
#include "tools/calls/stack_builder.h"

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

}  // namespace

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

}  // namespace calltape
