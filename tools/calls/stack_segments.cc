// How StackBuilder begins and ends a stack: at a fork, a gap, a pause and the end of a thread.
#include <algorithm>

#include "tools/calls/stack_builder.h"

namespace calltape {
namespace {

using End = Call::End;
using Start = Call::Start;
using State = Frame::State;

}  // namespace

void StackBuilder::inherit(std::span<const Frame> frames, Moment now) {
  reopen(frames, Start::kBeforeTape, now);
  if (top_->state == State::kGoingOutside) top_->state = State::kOutside;  // That call was the parent's.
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
  context_.entangled |= stale_before_ns != 0;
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
