#include "tools/analysis/call_profile.h"

namespace calltape {

uint32_t CallProfile::node_for(uint32_t parent, FunctionId function) {
  if (const auto known = index.find({parent, function}); known != index.end()) return known->second;
  if (index.size() >= kMostNodes) {
    full = true;
    return parent;
  }
  uint32_t node = parent;
  while (node != kNone && nodes[node].function != function) node = nodes[node].parent;
  if (node == kNone) {
    node = static_cast<uint32_t>(nodes.size());
    nodes.push_back({.function = function, .parent = parent});
  }
  return index[{parent, function}] = node;
}

CallProfiler::CallProfiler(const Catalog& catalog, const Schedule& schedule)
    : schedule_(schedule),
      has_watched_calls_(catalog.functions.size()),
      lock_operations_(lock_operations(catalog)),
      threads_(catalog) {}

void CallProfiler::watch(FunctionId function, uint64_t serial, CallProfile& profile) {
  has_watched_calls_[function] = 1;
  watched_[serial].profile = &profile;
}

// That of a call from the innermost open one.
inline uint32_t CallProfiler::node_for(const Recording& recording, FunctionId function) {
  const uint32_t parent = recording.path.empty() ? kNone : recording.path.back();
  const auto profile = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(recording.profile));
  CachedStep& step = cache_[((parent + profile) * 0x9e3779b1U + function * 0x85ebca6bU) >> (32 - kCacheBits)];
  if (step.profile != recording.profile || step.parent != parent || step.function != function) [[unlikely]]
    step = {recording.profile, parent, function, recording.profile->node_for(parent, function)};
  return step.node;
}

void CallProfiler::open(const Call& call) {
  ThreadState& thread = threads_.select(call.thread);
  if (call.depth >= thread.stack.size()) [[unlikely]]
    thread.stack.resize(2 * (size_t{call.depth} + 1));
  thread.stack[call.depth] = call.function;
  if (!thread.recordings.empty() || has_watched_calls_[call.function] != 0) record_open(thread, call);
}

void CallProfiler::close(const Call& call) {
  ThreadState& thread = threads_.select(call.thread);
  if (!thread.recordings.empty()) record_close(thread, call);
}

void CallProfiler::leaf(const Call& call) {
  ThreadState& thread = threads_.select(call.thread);
  if (!thread.recordings.empty() || has_watched_calls_[call.function] != 0) record_leaf(thread, call);
}

[[gnu::noinline]] void CallProfiler::record_leaf(ThreadState& thread, const Call& call) {
  if (has_watched_calls_[call.function] != 0 || lock_operations_[call.function].may_wait() ||
      !thread.off_cpu->stands_still_until(call.end_ns)) {
    CallSink::leaf(call);
    return;
  }
  for (Recording& recording : thread.recordings) {
    const uint32_t index = node_for(recording, call.function);
    CallProfile::Node& node = recording.profile->nodes[index];
    node.calls += static_cast<uint64_t>(node.function == call.function);
    node.self_ns += call.self_ns;
    node.stretches.add(MeasuredTime{call.self_ns, call.estimated});
  }
}

// Since the last time that it was asked.
OffCpu CallProfiler::off_cpu_until(ThreadState& thread, ThreadId id, int64_t time_ns) const {
  if (!thread.off_cpu) thread.off_cpu.emplace(schedule_.changes_of(id));
  const OffCpu& reading = thread.off_cpu->at(time_ns);
  return reading - std::exchange(thread.off_cpu_before, reading);
}

// Gives that time to the innermost open call.
inline void CallProfiler::record_off_cpu(ThreadState& thread, ThreadId id, int64_t time_ns) const {
  if (!thread.off_cpu || !thread.off_cpu->stands_still_until(time_ns)) [[unlikely]]
    add_off_cpu(thread, id, time_ns);
}

[[gnu::noinline]] void CallProfiler::add_off_cpu(ThreadState& thread, ThreadId id, int64_t time_ns) const {
  const OffCpu off = off_cpu_until(thread, id, time_ns);
  if (off.total() == 0) return;
  for (Recording& recording : thread.recordings) {
    CallProfile::Node& node = recording.profile->nodes[recording.path.back()];
    node.off_cpu += off;
    node.self_ns -= off[CpuState::kPreempted] + off[CpuState::kInterrupted];
    recording.profile->off_cpu += off;
  }
}

// If the call is watched.
[[gnu::noinline]] void CallProfiler::begin_recording(ThreadState& thread, const Call& call) {
  const auto watched = watched_.find(call.serial);
  if (watched == watched_.end()) return;
  CallProfile& profile = *watched->second.profile;
  if (const std::optional<int64_t> since_ns = watched->second.suspended_at_ns) {
    // A slow call that was too long to keep whole is suspended for the length of the gap.
    (thread.last_gap_ns >= *since_ns ? profile.missing_ns : profile.suspended_ns) +=
        std::max<int64_t>(call.opened_ns - *since_ns, 0);
  } else {
    ++profile.calls;
    profile.callers.assign(thread.stack.rend() - call.depth, thread.stack.rend());
  }
  thread.recordings.push_back({.profile = &profile, .path = {}});
}

[[gnu::noinline]] void CallProfiler::record_open(ThreadState& thread, const Call& call) {
  record_off_cpu(thread, call.thread, call.opened_ns);
  if (has_watched_calls_[call.function] != 0) begin_recording(thread, call);
  for (Recording& recording : thread.recordings) {
    CallProfile& profile = *recording.profile;
    const uint32_t node = node_for(recording, call.function);
    recording.path.push_back(node);
    if (call.start != Call::Start::kResumed && profile.nodes[node].function == call.function)
      ++profile.nodes[node].calls;
  }
}

[[gnu::noinline]] void CallProfiler::record_close(ThreadState& thread, const Call& call) {
  record_off_cpu(thread, call.thread, call.end_ns);
  const int64_t waited_ns = thread.waits.take(call);
  const int64_t runtime_ns = std::min(thread.runtime_work.take(call), call.self_ns - waited_ns);
  for (Recording& recording : thread.recordings) {
    CallProfile& profile = *recording.profile;
    CallProfile::Node& node = profile.nodes[recording.path.back()];
    recording.path.pop_back();
    node.self_ns += call.self_ns - waited_ns - runtime_ns;
    node.stretches.add(MeasuredTime{call.end_ns - call.opened_ns, call.estimated});
    profile.waited_ns += waited_ns;
    profile.runtime_ns += runtime_ns;
    if (lock_operations_[call.function].may_wait())
      profile.lock_waits.add(call, lock_operations_[call.function]);
  }
  if (!thread.recordings.back().path.empty()) return;
  if (call.values != nullptr) thread.recordings.back().profile->values = *call.values;
  watched_[call.serial].suspended_at_ns = call.end_ns;
  thread.recordings.pop_back();
}

void CallProfiler::waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) {
  add_delay(&ThreadState::waits, thread, time_ns, duration_ns);
}

void CallProfiler::runtime_worked(ThreadId thread, int64_t time_ns, int64_t duration_ns) {
  add_delay(&ThreadState::runtime_work, thread, time_ns, duration_ns);
}

void CallProfiler::add_delay(Delays ThreadState::* delays, ThreadId thread, int64_t time_ns,
                             int64_t duration_ns) {
  ThreadState& state = threads_.select(thread);
  if (state.recordings.empty()) return;
  (state.*delays).add(time_ns, duration_ns);
  record_off_cpu(state, thread, time_ns - duration_ns);
  const OffCpu during_wait = off_cpu_until(state, thread, time_ns);
  for (Recording& recording : state.recordings) recording.profile->off_cpu_in_waits += during_wait;
}

void CallProfiler::gap(ThreadId thread, int64_t time_ns, uint64_t /*lost_events*/) {
  threads_.select(thread).last_gap_ns = time_ns;
}

}  // namespace calltape
