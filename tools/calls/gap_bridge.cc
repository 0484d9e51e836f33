#include "tools/calls/gap_bridge.h"

#include <algorithm>
#include <ranges>

namespace calltape {

GapBridge::GapBridge(std::vector<Span> spans, StackContext& context, StackBuilder& stack)
    : context_(context), stack_(stack), coming_(std::move(spans)) {
  std::ranges::sort(coming_, std::greater(), &Span::begin_ns);
}

void GapBridge::begin_gap(int64_t from_ns, int64_t to_ns) {
  for (; !coming_.empty() && coming_.back().begin_ns <= from_ns; coming_.pop_back())
    begun_.push_back(coming_.back());
  std::erase_if(begun_, [&](const Span& span) { return span.end_ns < to_ns; });
  if (to_ns > carried_until_ns_) abandon();
  if (!carried_.empty()) return;
  const std::span<const Frame> frames = stack_.frames();
  size_t count = 0;
  for (const Span& span : begun_) {
    // In a recursion only the outermost is sure to be that call or to lie around it.
    const auto frame = std::ranges::find_if(frames, [&](const Frame& open) {
      return context_.sites.name_of(open.call.function) == span.name && open.call.begin_ns <= span.begin_ns;
    });
    const size_t around = frame != frames.end() ? frame - frames.begin() + 1 : 0;
    if (around <= count) continue;
    count = around;
    carried_until_ns_ = span.end_ns;
  }
  if (count != 0) carried_ = stack_.cut_and_suspend(count, from_ns);
}

std::span<const Frame> GapBridge::end_gap(std::span<const Frame> earlier, int64_t now_ns) {
  if (carried_.empty() || now_ns > carried_until_ns_) return earlier;
  Frame& innermost = carried_.back();
  const auto same = std::ranges::find_if(earlier, [&](const Frame& frame) {
    return frame.call.address == innermost.call.address && frame.call.function == innermost.call.function;
  });
  if (same == earlier.end()) return earlier;
  innermost.state = Frame::State::kRunning;
  innermost.body_begun = true;
  stack_.reopen(std::exchange(carried_, {}), Call::Start::kResumed, {now_ns, 0});
  return {same + 1, earlier.end()};
}

void GapBridge::abandon() {
  for (const Frame& frame : carried_ | std::views::reverse) context_.sink.abandon(frame.call);
  carried_.clear();
}

}  // namespace calltape
