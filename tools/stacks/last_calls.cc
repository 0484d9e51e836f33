#include "tools/stacks/last_calls.h"

#include <algorithm>
#include <bit>

namespace calltape {
namespace {

void keep(SeenCall& seen, const Call& call) {
  seen.call = call;
  seen.values = call.values != nullptr ? std::make_shared<CallValues>(*call.values) : nullptr;
  seen.call.values = seen.values.get();
}

bool repeats(const SeenCall& before, const Call& call) {
  return !before.open && before.call.function == call.function && before.call.depth == call.depth &&
         before.call.end == call.end && before.values == nullptr && call.values == nullptr;
}

}  // namespace

// The ring has room for one more, which may turn out to repeat the one before.
LastCalls::LastCalls(size_t threads, uint32_t wanted)
    : threads_(threads), wanted_(wanted), mask_(std::bit_ceil(uint64_t{wanted} + 1) - 1) {}

void LastCalls::open(const Call& call) {
  ThreadCalls& thread = threads_[call.thread];
  thread.cut_off.clear();
  const bool in_time = call.opened_ns <= thread.limit_ns;
  if (!call.is_new() || (!in_time && thread.has_calls_before_limit)) {
    thread.places.push_back(kNotKept);
    return;
  }
  thread.has_calls_before_limit = in_time;
  if (thread.ring.size() <= (thread.kept & mask_)) thread.ring.emplace_back();
  SeenCall& seen = slot(thread, thread.kept);
  seen.call = call;
  seen.call.values = nullptr;
  seen.count = 1;
  seen.open = true;
  thread.places.push_back(thread.kept++);
}

void LastCalls::close(const Call& call) {
  ThreadCalls& thread = threads_[call.thread];
  const uint64_t place = thread.places.back();
  thread.places.pop_back();
  const bool unfinished = call.end == Call::End::kUnfinished;
  // The reader takes a thread to have ended if nothing but tail calls into untraced code are left of it.
  if (unfinished || call.end == Call::End::kInferred) {
    keep(thread.cut_off.emplace_back(), call);
  } else {
    thread.cut_off.clear();
  }
  if (place == kNotKept || thread.kept - place > mask_) return;
  const bool open = unfinished || (call.end_ns > thread.limit_ns && thread.has_calls_before_limit);
  if (!open && place != 0 && place + 1 == thread.kept && repeats(slot(thread, place - 1), call)) {
    SeenCall& before = slot(thread, --thread.kept - 1);
    ++before.count;
    before.call.end_ns = call.end_ns;
    before.call.estimated |= call.estimated;
    return;
  }
  keep(slot(thread, place), call);
  slot(thread, place).open = open;
}

void LastCalls::gap(ThreadId thread, int64_t /*time_ns*/, uint64_t /*lost_events*/) {
  ThreadCalls& calls = threads_[thread];
  calls.cut_off.clear();
  calls.kept = 0;
  calls.has_calls_before_limit = false;
}

void LastCalls::paused(ThreadId thread, int64_t from_ns, int64_t /*to_ns*/) { gap(thread, from_ns, 0); }

std::vector<SeenCall> LastCalls::open_calls(ThreadId thread) const {
  std::vector<SeenCall> calls = threads_[thread].cut_off;
  if (calls.empty()) return calls;
  const Call::End end = calls.back().call.end;
  // Only the last run of ever shallower calls was closed for want of more events.
  size_t first = calls.size() - 1;
  while (first != 0 && calls[first - 1].call.end == end &&
         calls[first - 1].call.depth == calls[first].call.depth + 1)
    --first;
  calls.erase(calls.begin(), calls.begin() + static_cast<ptrdiff_t>(first));
  std::erase_if(calls, [&](const SeenCall& seen) { return seen.call.opened_ns > threads_[thread].limit_ns; });
  return calls;
}

std::vector<SeenCall> LastCalls::latest(ThreadId thread) const {
  const ThreadCalls& calls = threads_[thread];
  std::vector<SeenCall> found;
  for (uint64_t place = calls.kept - std::min<uint64_t>(calls.kept, wanted_); place != calls.kept; ++place)
    found.push_back(calls.ring[place & mask_]);
  return found;
}

}  // namespace calltape
