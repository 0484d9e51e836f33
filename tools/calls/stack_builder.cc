#include "tools/calls/stack_builder.h"

#include <algorithm>

namespace calltape {
namespace {

using abi::SiteKind;
using End = Call::End;
using Start = Call::Start;
using State = Frame::State;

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

void StackBuilder::before_note(Moment now) {
  if (top_->state == State::kGoingOutside) open_untraced_callee();
  if (!some_off_) return;
  while (top_->leaving && top_->state != State::kTailRefused) close_chain(End::kInferred, lower_bound());
  latest_ns_ = now.ns;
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

}  // namespace calltape
