// The rules of StackBuilder for an event that is not the top frame's, as after an exception, a jump or a
// switch of stacks.
#include <algorithm>

#include "tools/calls/stack_builder.h"

namespace calltape {
namespace {

using abi::SiteKind;
using End = Call::End;
using Start = Call::Start;
using State = Frame::State;

}  // namespace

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
    context_.entangled = true;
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
    context_.entangled |= start == Start::kResumed && old.call.thread != thread_;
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

}  // namespace calltape
