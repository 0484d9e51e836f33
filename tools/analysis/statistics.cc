#include "tools/analysis/statistics.h"

#include <algorithm>

namespace calltape {
namespace {

MeasuredTime duration_of(const Call& call) {
  return {std::max<int64_t>(call.end_ns - call.begin_ns, 0), call.estimated};
}

}  // namespace

std::optional<MeasuredTime> FunctionStatistics::percentile(double percent) const {
  const std::optional<MeasuredTime> time = durations->percentile(percent);
  // The middle of the last bucket may lie beyond the longest call.
  return time && time->ns > max.ns ? max : time;
}

Statistics::Statistics(const Catalog& catalog, StatisticsOptions options)
    : catalog_(catalog), options_(options), threads_(catalog), shared_rows_(catalog.functions.size()) {}

// open() and close() leave all that is rare to functions of their own, and so need to save no registers.
void Statistics::open(const Call& call) {
  ThreadState& thread = threads_.current();
  if (!threads_.is_current(call.thread) || thread.top == thread.last) [[unlikely]] {
    prepare_and_open(call);
    return;
  }
  ++thread.slots[call.function].open_calls;
  *++thread.top = {};
}

[[gnu::noinline]] void Statistics::prepare_and_open(const Call& call) {
  constexpr size_t kFirstFrames = 16;
  ThreadState& thread = threads_.select(call.thread);
  if (!thread.slots.is_allocated()) thread.slots = FunctionTable<Slot>(catalog_.functions.size());
  if (thread.top == thread.last) {
    const size_t used = std::max<size_t>(thread.frames.size(), 1);
    thread.frames.resize(std::max(2 * used, kFirstFrames));
    thread.top = &thread.frames[used - 1];
    thread.last = &thread.frames.back();
  }
  open(call);
}

// Adds a call's times to its row. It must be off the stack, and no longer among the slot's open calls.
[[gnu::always_inline]] inline void Statistics::add_stretch(ThreadState& thread, const Slot& slot,
                                                           const Call& call, Frame frame) {
  Row& row = *slot.row;
  const int64_t length_ns = call.end_ns - call.opened_ns;
  const int64_t estimated_ns = length_ns * static_cast<int64_t>(call.estimated);
  const int64_t self_ns = call.self_ns + frame.untraced_callees_ns;
  row.self.add(self_ns, std::min(self_ns, std::max(estimated_ns, frame.estimated_callees_ns)));
  if (slot.open_calls == 0) row.total.add(length_ns, estimated_ns);
  row.note_duration(duration_of(call), call.begin_ns);
  thread.top->estimated_callees_ns += estimated_ns;
}

[[gnu::always_inline]] inline void Statistics::count(Slot& slot, const Call& call) {
  Row& row = *slot.row;
  ++row.calls;
  row.durations.add(duration_of(call));
  if (call.estimated && slot.tally_below_ns < Tally::kLengths && row.calls >= Tally::kLeastCalls)
    widen_tally(slot);
}

inline void Statistics::widen_tally(Slot& slot) {
  Row& row = *slot.row;
  if (row.tally == nullptr) [[unlikely]]
    row.tally = std::make_unique<Tally>();
  slot.tally = row.tally.get();
  slot.tally_below_ns = static_cast<uint32_t>(std::min<int64_t>(row.max.ns, Tally::kLengths - 1) + 1);
}

void Statistics::Row::add_tally() {
  if (tally == nullptr) return;
  for (int64_t ns = 0; ns < Tally::kLengths; ++ns) {
    const uint64_t count = tally->calls[ns];
    if (count == 0) continue;
    calls += count;
    durations.add_many({ns, true}, count);
    total.add(MeasuredTime{ns * static_cast<int64_t>(count), true});
    self.add(MeasuredTime{ns * static_cast<int64_t>(count), true});
  }
  self.add(MeasuredTime{-tally->callees_ns, true});
}

void Statistics::close(const Call& call) {
  ThreadState& thread = threads_.current();
  const bool whole = call.is_new() && call.is_over() && call.end != Call::End::kUnfinished;
  if (!whole || !threads_.is_current(call.thread)) [[unlikely]] {
    close_unusual(call);
    return;
  }
  Slot& slot = thread.slots[call.function];
  const int64_t length_ns = call.end_ns - call.opened_ns;
  if (static_cast<uint64_t>(length_ns) >= slot.tally_below_ns || !call.estimated || slot.open_calls != 1) {
    close_plain(call);
    return;
  }
  slot.open_calls = 0;
  ++slot.tally->calls[length_ns];
  slot.tally->callees_ns += length_ns - call.self_ns - thread.top->untraced_callees_ns;
  (--thread.top)->estimated_callees_ns += length_ns;
}

[[gnu::noinline]] void Statistics::close_plain(const Call& call) {
  ThreadState& thread = threads_.current();
  Slot& slot = thread.slots[call.function];
  if (slot.row == nullptr) [[unlikely]] {
    close_unusual(call);
    return;
  }
  --slot.open_calls;
  add_stretch(thread, slot, call, *thread.top--);
  count(slot, call);
}

void Statistics::leaf(const Call& call) {
  ThreadState& thread = threads_.current();
  if (threads_.is_current(call.thread)) [[likely]] {
    const Slot& slot = thread.slots[call.function];
    if (static_cast<uint64_t>(call.self_ns) < slot.tally_below_ns && call.estimated && slot.open_calls == 0) {
      ++slot.tally->calls[call.self_ns];
      thread.top->estimated_callees_ns += call.self_ns;
      return;
    }
  }
  leaf_plain(call);
}

[[gnu::noinline]] void Statistics::leaf_plain(const Call& call) {
  ThreadState& thread = threads_.current();
  if (!threads_.is_current(call.thread) || thread.slots[call.function].row == nullptr) [[unlikely]] {
    CallSink::leaf(call);
    return;
  }
  Slot& slot = thread.slots[call.function];
  add_stretch(thread, slot, call, {});
  count(slot, call);
}

[[gnu::noinline]] void Statistics::close_unusual(const Call& call) {
  ThreadState& thread = threads_.select(call.thread);
  Slot& slot = thread.slots[call.function];
  const Frame frame = *thread.top--;
  --slot.open_calls;
  if (!options_.untraced_rows && !catalog_.functions[call.function].is_counted()) {
    thread.top->untraced_callees_ns += call.self_ns + frame.untraced_callees_ns;
    thread.top->estimated_callees_ns += frame.estimated_callees_ns;
    return;
  }
  if (slot.row == nullptr) slot.row = row_for(call);
  add_stretch(thread, slot, call, frame);

  Row* counted_in = nullptr;
  if (call.is_new()) {
    counted_in = slot.row;
    ++counted_in->calls;
  } else if (const auto earlier = suspended_.extract(call.serial)) {
    counted_in = earlier.mapped().counted_in;
  }
  if (counted_in == nullptr) return;
  const MeasuredTime duration = duration_of(call);
  // A fiber may have moved here from the thread in whose row it was counted.
  counted_in->note_duration(duration, call.begin_ns);
  if (call.end == Call::End::kUnfinished) {
    ++counted_in->unfinished_calls;
    if (!options_.unfinished_durations) return;
  }
  if (call.is_over()) {
    counted_in->durations.add(duration);
  } else {
    suspended_[call.serial] = {counted_in, duration};
  }
}

Statistics::Row* Statistics::row_for(const Call& call) {
  Row*& shared = shared_rows_[call.function];
  if (shared != nullptr) return shared;
  Row& row = rows_.emplace_back();
  row.function = call.function;
  if (options_.by_thread) {
    row.thread = call.thread;
  } else {
    shared = &row;
  }
  return &row;
}

void Statistics::abandon(const Call& call) {
  if (const auto entry = suspended_.extract(call.serial)) {
    entry.mapped().counted_in->durations.add(entry.mapped().duration);
  }
}

void Statistics::sample(const CpuSample& sample) {
  if (cpu_.add(sample))
    cpu_ns_[{options_.by_thread ? sample.thread : kNone, sample.frames.back().function}] += sample.cpu_ns;
}

void Statistics::thread_ended(ThreadId thread) { threads_.forget(thread); }

std::vector<FunctionStatistics> Statistics::finish() {
  for (const auto& [serial, call] : suspended_) call.counted_in->durations.add(call.duration);
  suspended_.clear();

  std::vector<FunctionStatistics> result;
  result.reserve(rows_.size());
  for (Row& row : rows_) {
    row.add_tally();
    result.push_back({.function = row.function,
                      .thread = row.thread,
                      .calls = row.calls,
                      .estimated_calls = row.durations.estimated_count(),
                      .unfinished_calls = row.unfinished_calls,
                      .total = row.total.value(),
                      .self = row.self.value(),
                      .max = row.max,
                      .max_begin_ns = row.max_begin_ns,
                      .durations = &row.durations});
    result.back().median = result.back().percentile(50);
    result.back().p99 = result.back().percentile(99);
    if (const auto cpu = cpu_ns_.extract({row.thread, row.function})) result.back().cpu_ns = cpu.mapped();
  }
  for (const auto& [key, cpu_ns] : cpu_ns_) {
    static const Histogram no_durations;
    FunctionStatistics& row = result.emplace_back();
    std::tie(row.thread, row.function) = key;
    row.durations = &no_durations;
    row.cpu_ns = cpu_ns;
    row.only_sampled = true;
  }
  return result;
}

}  // namespace calltape
