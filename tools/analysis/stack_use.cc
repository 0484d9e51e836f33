#include "tools/analysis/stack_use.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <span>
#include <tuple>

namespace calltape {
namespace {

constexpr int64_t kAddressUnit = 8;
// A function that aligns its stack may report its frame address this much too low.
constexpr int64_t kRealignment = 256;
// A frame that is both this large and would overflow a stack of the usual size is on another stack.
constexpr int64_t kLargeFrame = 1 << 20;
constexpr int64_t kUsualStack = (8 << 20) - (64 << 10);

}  // namespace

StackUse::Frame StackUse::frame_for(const ThreadState& thread, const Call& call) {
  Frame frame{.function = call.function,
              .address = call.address,
              .first = static_cast<uint32_t>(thread.frames.size()),
              .before_tape = call.start == Call::Start::kBeforeTape};
  if (thread.frames.empty()) {
    frame.own_stack = thread.suspended_root == 0 || thread.suspended_root == call.serial;
    return frame;
  }
  const Frame& outer = thread.frames.back();
  const int64_t step = static_cast<int32_t>(outer.address - call.address) * kAddressUnit;
  if (step < -kRealignment || (step > kLargeFrame && outer.bytes + step > kUsualStack)) {
    frame.own_stack = false;
  } else {
    frame.first = outer.first;
    frame.own_stack = outer.own_stack;
    frame.bytes = outer.bytes + step;
  }
  return frame;
}

void StackUse::open(const Call& call) {
  ThreadState& thread = threads_.select(call.thread);
  const Frame frame = frame_for(thread, call);
  thread.frames.push_back(frame);
  Record& record = frame.own_stack ? thread.own : thread.other;
  if (frame.bytes <= record.bytes) return;
  record.bytes = frame.bytes;
  record.time_ns = call.opened_ns;
  record.frames.resize(record.still_open);
  record.frames.insert(record.frames.end(), thread.frames.begin() + record.still_open, thread.frames.end());
  record.still_open = thread.frames.size();
}

void StackUse::close(const Call& call) {
  ThreadState& thread = threads_.select(call.thread);
  if (thread.frames.size() == 1 && thread.frames.front().own_stack)
    thread.suspended_root = call.end == Call::End::kSuspended ? call.serial : 0;
  thread.frames.pop_back();
  thread.own.still_open = std::min(thread.own.still_open, thread.frames.size());
  thread.other.still_open = std::min(thread.other.still_open, thread.frames.size());
}

void StackUse::abandon(const Call& call) {
  ThreadState& thread = threads_.select(call.thread);
  if (thread.suspended_root == call.serial) thread.suspended_root = 0;
}

void StackUse::thread_ended(ThreadId thread) {
  const ThreadState& state = threads_.select(thread);
  keep(thread, state.own);
  keep(thread, state.other);
  threads_.forget(thread);
}

void StackUse::keep(ThreadId thread, const Record& record) {
  if (record.frames.empty()) return;
  const auto frames = std::span(record.frames).subspan(record.frames.back().first);
  const Process& process = catalog_.processes[catalog_.threads[thread].process];
  // The child of a fork inherits its whole stack.
  const bool inherited = process.parent != kNone && catalog_.threads[thread].lost_events == 0;
  DeepestStack stack{.thread = thread,
                     .own_stack = frames.front().own_stack,
                     .bytes = static_cast<uint64_t>(record.bytes),
                     .depth = frames.size(),
                     .time_ns = record.time_ns,
                     .partial = frames.front().before_tape && !inherited,
                     .chain = {}};
  absl::flat_hash_map<FunctionId, size_t> places;
  for (size_t index = 0; index < frames.size(); ++index) {
    const auto [place, added] = places.try_emplace(frames[index].function, stack.chain.size());
    if (added) stack.chain.push_back({.function = frames[index].function});
    StackShare& share = stack.chain[place->second];
    ++share.frames;
    if (index + 1 < frames.size())
      share.bytes += std::max<int64_t>(frames[index + 1].bytes - frames[index].bytes, 0);
  }
  deepest_.push_back(std::move(stack));
}

std::vector<DeepestStack> StackUse::finish() {
  std::ranges::sort(deepest_, [](const DeepestStack& a, const DeepestStack& b) {
    return std::tie(b.bytes, a.thread, b.own_stack) < std::tie(a.bytes, b.thread, a.own_stack);
  });
  return std::move(deepest_);
}

}  // namespace calltape
