// The rules of StackBuilder for when only some functions are on.
//
// Any exception, jump, tail call or switch of stacks may then end in code that has no events. So frames are
// judged by their addresses, and one that has no exit event is known to have lasted only until the event
// before the one that shows it to be gone.
#include <cstdlib>

#include "tools/calls/stack_builder.h"

namespace calltape {
namespace {

using End = Call::End;
using State = Frame::State;

// A call this close under a suspended frame is taken to be on its stack, since fibers have no smaller ones.
constexpr int32_t kSmallestStack = frame_units(16 << 10);

bool on_one_stack(uint32_t a, uint32_t b) { return std::abs(int64_t{depth_below(a, b)}) < kLargestStack; }

End end_without_exit(const Frame& top) {
  if (top.is_throwing()) return End::kThrown;
  return top.never_comes_back() ? End::kJumped : End::kInferred;
}

}  // namespace

void StackBuilder::enter_among_silent(FunctionId function, uint32_t address, Moment now,
                                      const Future& future) {
  const bool other_callee =
      top_->state == State::kTailCalling && top_->callee.name != context_.sites.name_of(function);
  if (!other_callee && enter_if_expected(function, address, now)) return;
  leave_frames_for_call(address, future);
  // A frame that waits for untraced code would have had a back event.
  const Frame* parked = top_ == bottom() ? process_.parked.find_above(address) : nullptr;
  if (parked != nullptr && parked->call.end == End::kSuspended &&
      (parked->leaving || !parked->is_outside()) &&
      depth_below(parked->call.address, address) < kSmallestStack) {
    reopen(process_.parked.take(*parked), Call::Start::kResumed, now);
    latest_ns_ = now.ns;
    while (top_->leaving) close(End::kInferred, lower_bound());
  }
  const bool called_back = top_->is_outside() && !top_->untraced && top_->callee.function != kNone;
  top_->called_back = true;
  open(function, address, now, top_->call.function, called_back ? top_->site : kNone, Call::Start::kCalled);
}

// Closes the frames that a new call at this address is not inside.
void StackBuilder::leave_frames_for_call(uint32_t entered, const Future& future) {
  if (top_->state == State::kGoingOutside) open_untraced_callee();
  if (top_->untraced && top_->is_over_by_next_event()) {
    close(End::kReturned, lower_bound());
    top_->state = State::kRunning;
  }
  const bool unwinding = top_->never_comes_back();
  bool other_stack = top_->is_switching();
  const Frame* kept = top_;
  while (kept != bottom() && !other_stack) {
    const Frame& frame = kept[kept->untraced ? -1 : 0];
    const int32_t depth = depth_below(frame.call.address, entered);
    const bool far = !on_one_stack(frame.call.address, entered);
    const bool doubtful = depth <= 0 || frame.leaving || frame.never_comes_back();
    const bool left =
        depth == 0 || (doubtful && (!far || frame.leaving) ? !Lookahead::goes_on(frame, future)
                                                           : unwinding && Lookahead::is_left(frame, future));
    if (left) {
      kept = &frame - 1;
    } else if (far || depth < 0) {
      other_stack = true;
    } else {
      break;
    }
  }
  leave_to(kept, end_without_exit(*top_));
  if (other_stack) unwind_to(bottom(), End::kSuspended, lower_bound());
}

// Closes the frames that an event of an older call shows to be gone, which leaves resume() the plain cases.
void StackBuilder::leave_frames_for_event(const SiteInfo& site, uint32_t address) {
  End end = end_without_exit(*top_);
  if (site.kind == abi::SiteKind::kLanded)
    end = (site.flags & abi::kLandingPad) != 0 ? End::kThrown : End::kJumped;
  if (const Frame* frame = find(site.function, address)) {
    const bool from_callee = frame != top_ && frame[1].untraced && site.kind == abi::SiteKind::kBack;
    leave_to(from_callee ? frame + 1 : frame, top_->is_switching() ? End::kSuspended : end);
    return;
  }
  if (top_->is_switching() || process_.parked.find(address, site.function) != nullptr) {
    unwind_to(bottom(), End::kSuspended, lower_bound());
    return;
  }
  const Frame* kept = top_;
  while (kept != bottom() && (kept->leaving || (depth_below(address, kept->call.address) >= 0 &&
                                                on_one_stack(address, kept->call.address)))) {
    --kept;
  }
  leave_to(kept, end);
  if (top_ != bottom() && !on_one_stack(address, top_->call.address))
    unwind_to(bottom(), End::kSuspended, lower_bound());
}

void StackBuilder::leave_to(const Frame* kept, End end) {
  if (end == End::kJumped || end == End::kSuspended) unwind_to(kept, end, lower_bound());
  while (top_ != kept) close(end, lower_bound());
}

}  // namespace calltape
