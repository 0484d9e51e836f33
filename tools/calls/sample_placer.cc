#include "tools/calls/sample_placer.h"

#include <algorithm>
#include <ranges>

namespace calltape {
namespace {

using StoredFrame = StoredSample::Frame;

// A window with more samples than this spent its time on the way to its last event.
constexpr size_t kMostWaiting = 256;

bool is_traced(const StoredFrame& frame) { return frame.address != 0; }

bool is_call_of(const Frame& open, const StoredFrame& frame) {
  return open.call.function == frame.function && open.call.address == frame.address && !open.untraced;
}

// The same, but also if the function aligns its stack.
bool is_same_call(const StoredFrame& call, const StoredFrame& frame) {
  const int32_t offset = depth_below(frame.address, call.address);
  return call.function == frame.function && offset >= 0 && offset < kRealignment;
}

const StoredFrame* innermost_traced(const StoredSample& stored) {
  const auto found = std::find_if(stored.frames.rbegin(), stored.frames.rend(), is_traced);
  return found != stored.frames.rend() ? &*found : nullptr;
}

// After a gap, calls that have no later event are not known to be open.
bool is_around_all(const StoredFrame& frame, std::span<const Frame> open) {
  return open.empty() || depth_below(frame.address, open.front().call.address) > 0;
}

// Whether the frame's own code may be running, or code that has no events.
bool may_run(const StoredFrame& frame, std::span<const Frame> open) {
  for (const Frame& call : open | std::views::reverse) {
    if (is_call_of(call, frame)) return true;
    if (!call.untraced && !(call.leaving && (call.is_outside() || call.state == Frame::State::kTailRefused)))
      break;
  }
  return false;
}

// The call that is next on the real stack, if it is of this function. Those before it have made tail calls.
std::optional<size_t> next_real_call(std::span<const Frame> open, size_t from, const StoredFrame& frame) {
  std::optional<size_t> found;
  for (size_t index = from; index < open.size(); ++index) {
    const Call& call = open[index].call;
    if (found ? is_call_of(open[index], frame) : is_same_call({call.function, call.address}, frame))
      found = index;
    if (!open[index].ends_silently()) break;
  }
  return found;
}

}  // namespace

SamplePlacer::SamplePlacer(const SampleIndex& index, ThreadId thread, const TickScale& scale, CallSink& sink)
    : index_(index), feed_(index, thread, scale), sink_(sink) {
  sample_.thread = thread;
}

void SamplePlacer::drop_before(int64_t time_ns) {
  while (feed_.next_ns() < time_ns) feed_.take();
}

void SamplePlacer::begin_window(int64_t start_ns, int64_t end_ns, std::optional<StoredFrame> charged,
                                bool some_off) {
  start_ns_ = start_ns;
  end_ns_ = end_ns;
  charged_ = charged;
  some_off_ = some_off;
  window_has_events_ = false;
  seen_.clear();
  while (feed_.next_ns() <= end_ns && waiting_.size() < kMostWaiting) waiting_.push_back(feed_.take());
}

void SamplePlacer::before_event(std::span<const Frame> open, bool is_last) {
  window_has_events_ = true;
  if (!open.empty()) seen_.push_back({open.back().call.function, open.back().call.address});
  std::erase_if(waiting_, [&](const StoredSample& stored) {
    if (stored.time_ns < start_ns_) {  // Before the thread's first event, or after its last.
      place_anyway(stored, open, /*may_be_outside=*/true);
      return true;
    }
    const StoredFrame* frame = charged_ && !is_last ? innermost_traced(stored) : nullptr;
    const bool is_charged =
        frame != nullptr && frame->function == charged_->function && frame->address == charged_->address;
    return !is_charged && place_if_fitting(stored, open, /*may_be_outside=*/true);
  });
  while (is_last && feed_.next_ns() <= end_ns_) place_anyway(feed_.take(), open, /*may_be_outside=*/true);
}

// If the last event was a call into untraced code, that came after all of the window's samples.
void SamplePlacer::end_window(std::span<const Frame> open) {
  if (!window_has_events_) before_event(open, /*is_last=*/true);
  for (const StoredSample& stored : waiting_) place_anyway(stored, open, /*may_be_outside=*/false);
  waiting_.clear();
}

void SamplePlacer::finish(std::span<const Frame> open, bool some_off) {
  begin_window(INT64_MAX, INT64_MAX - 1, std::nullopt, some_off);
  end_window(open);
}

bool SamplePlacer::place_if_fitting(const StoredSample& stored, std::span<const Frame> open,
                                    bool may_be_outside) {
  const StoredFrame* frame = innermost_traced(stored);
  const bool may_fit = frame != nullptr
                           ? may_run(*frame, open)
                           : !stored.cut || (may_be_outside && !open.empty() && open.back().is_outside());
  if (!may_fit || !join(stored, open, may_be_outside)) return false;
  give_out(stored);
  return true;
}

// Code that unwinds or switches stacks rewrites return addresses, so a frame may be one that never was.
void SamplePlacer::cut_at_false_frame(StoredSample& stored, std::span<const Frame> open) const {
  // The last one may be ahead of its enter event or past its exit event.
  for (size_t index = std::max<size_t>(stored.frames.size(), 1) - 1; index-- > 0;) {
    const StoredFrame& frame = stored.frames[index];
    const auto is_seen = [&](const StoredFrame& call) { return is_same_call(call, frame); };
    const auto is_open = [&](const Frame& call) { return is_seen({call.call.function, call.call.address}); };
    if (!is_traced(frame) || is_around_all(frame, open) || std::ranges::any_of(seen_, is_seen) ||
        std::ranges::any_of(open | std::views::reverse, is_open)) {
      continue;
    }
    stored.frames.erase(stored.frames.begin(), stored.frames.begin() + static_cast<ptrdiff_t>(index) + 1);
    stored.cut = true;
    return;
  }
}

// Its own frames go under the calls that were open throughout the window.
void SamplePlacer::place_anyway(StoredSample stored, std::span<const Frame> open, bool may_be_outside) {
  if (place_if_fitting(stored, open, may_be_outside)) return;
  if (!some_off_) cut_at_false_frame(stored, open);
  const auto newer =
      std::ranges::find_if(open, [this](const Frame& call) { return call.call.opened_ns > start_ns_; });
  join(stored, {open.begin(), newer}, /*may_be_outside=*/false);
  give_out(stored);
}

// Makes the frames of `sample_`. Returns whether each traced frame is an open call.
bool SamplePlacer::join(const StoredSample& stored, std::span<const Frame> open, bool may_be_outside) {
  sample_.frames.clear();
  callee_.reset();
  const std::span frames(stored.frames);
  auto unjoined = frames.begin();
  size_t next = 0;  // Of the open calls.
  if (stored.cut) {
    const auto outermost = std::ranges::find_if(frames, is_traced);
    const auto is_inside = [&](const Frame& call) {
      return outermost != frames.end() && depth_below(call.call.address, outermost->address) <= 0;
    };
    // An alternate stack may lie anywhere, so the order of addresses counts only if the call is not found.
    next = open.size();
    while (next != 0 && (outermost == frames.end() || !is_call_of(open[next - 1], *outermost))) --next;
    const bool found = next != 0;
    next = found ? next - 1 : std::ranges::find_if(open, is_inside) - open.begin();
    while (found && next != 0 && open[next].chained) --next;
    for (const Frame& call : open.first(next)) {
      if (callee_ && !call.untraced) add_frame(index_.missing_frames);
      add_calls({&call, 1});
    }
    if (!found || outermost != frames.begin() || callee_) add_frame(index_.missing_frames);
  }

  bool all_open = true;
  for (auto frame = frames.begin(); frame != frames.end(); ++frame) {
    if (!is_traced(*frame)) continue;
    const std::optional<size_t> index = next_real_call(open, next, *frame);
    all_open &= index || (next == 0 && is_around_all(*frame, open));
    if (!index) continue;
    // Untraced code lies between the calls that left for it and those that took each other's place under it.
    size_t chain = *index;
    while (chain != next && open[chain].chained) --chain;
    add_calls(open.subspan(next, chain - next));
    add_code({unjoined, frame});
    add_calls(open.subspan(chain, *index + 1 - chain));
    next = *index + 1;
    unjoined = frame + 1;
  }

  const std::span rest = open.subspan(next);
  if (!all_open || !may_be_outside || open.empty() || !open.back().is_outside() ||
      open.back().is_switching() || !std::ranges::all_of(rest, &Frame::ends_silently)) {
    callee_.reset();
  } else if (unjoined != frames.end()) {
    add_calls(rest);
  }
  add_code({unjoined, frames.end()});
  callee_.reset();
  return all_open;
}

void SamplePlacer::add_calls(std::span<const Frame> calls) {
  for (const Frame& call : calls) {
    if (call.untraced) {
      if (callee_) callee_->depth = call.call.depth;
      continue;
    }
    add_frame(call.call.function, call.call.depth);
    if (call.is_outside() && call.callee.function != kNone && call.callee.kind != CalleeKind::kBrief)
      callee_ = {call.callee.function, kNone};
  }
}

void SamplePlacer::add_code(std::span<const StoredFrame> frames) {
  for (const StoredFrame& frame : frames) add_frame(frame.function);
}

void SamplePlacer::add_frame(FunctionId function, uint32_t depth) {
  if (const std::optional<CpuSample::Frame> callee = std::exchange(callee_, std::nullopt)) {
    sample_.frames.push_back(*callee);
    if (callee->function == function) return;
  }
  sample_.frames.push_back({function, depth});
}

void SamplePlacer::give_out(const StoredSample& stored) {
  sample_.time_ns = stored.time_ns;
  sample_.cpu_ns = stored.cpu_ns;
  sample_.in_hooks = stored.in_hooks;
  if (stored.in_kernel && !stored.in_hooks) add_frame(index_.kernel);
  if (sample_.frames.empty() && !stored.in_hooks) add_frame(index_.missing_frames);
  sink_.sample(sample_);
}

}  // namespace calltape
