#include "tools/analysis/run_summary.h"

#include <ranges>

namespace calltape {
namespace {

constexpr int64_t kTimeSliceNs = 500'000;
constexpr int64_t kShortestStallNs = 20'000;
constexpr uint64_t kChanceStalls = 8;
constexpr double kStalledShare = 0.1;

// A thread loses its processor about once a time slice, and far more often where it shares it with the
// recorder. So that many of the longest calls may owe their lead over the next longest to the machine.
int64_t possible_stalls_ns(const Histogram& times) {
  const std::vector<Histogram::Bin> bins = times.fine_bins();
  uint64_t calls = 0;
  for (const Histogram::Bin& bin : bins) calls += bin.count;
  if (calls == 0) return 0;
  const double running_ns = static_cast<double>(calls) * static_cast<double>(times.percentile(90)->ns);
  const auto stalls = static_cast<uint64_t>(
      std::min(kChanceStalls + kStalledShare * static_cast<double>(calls) + running_ns / kTimeSliceNs,
               static_cast<double>(calls) * 0.75));

  uint64_t longer_calls = 0;
  double longer_ns = 0;
  for (const Histogram::Bin& bin : bins | std::views::reverse) {
    if (longer_calls + bin.count > stalls || bin.middle_ns() < kShortestStallNs) {
      longer_ns -= static_cast<double>(longer_calls) * static_cast<double>(bin.middle_ns());
      break;
    }
    longer_calls += bin.count;
    longer_ns += static_cast<double>(bin.count) * static_cast<double>(bin.middle_ns());
  }
  return static_cast<int64_t>(std::min(longer_ns, 1e18));
}

void add(RunSummary::Totals& totals, const TimeSum& self, int64_t stall_ns) {
  totals.self.add(self);
  __builtin_add_overflow(totals.stall_ns, stall_ns, &totals.stall_ns);
}

}  // namespace

RunSummariser::RunSummariser(const Catalog& catalog, std::span<const FunctionKey> keys, size_t key_count)
    : catalog_(catalog),
      keys_(keys),
      graph_(catalog),
      times_(catalog.functions.size()),
      waits_(catalog.threads.size()) {
  summary_.functions.resize(key_count);
  summary_.sequences.resize(catalog.threads.size());
}

void RunSummariser::open(const Call& call) {
  summary_.sequences[call.thread].add(keys_[call.function], call);
  graph_.open(call);
}

inline void RunSummariser::add_self_time(const Call& call) {
  const MeasuredTime self{std::max<int64_t>(call.self_ns - waits_[call.thread].take(call), 0),
                          call.estimated};
  Times& times = times_[call.function];
  times.self.add(self);
  times.self_times.add(self);
}

void RunSummariser::close(const Call& call) {
  add_self_time(call);
  graph_.close(call);
}

void RunSummariser::leaf(const Call& call) {
  summary_.sequences[call.thread].add(keys_[call.function], call);
  add_self_time(call);
  graph_.leaf(call);
}

void RunSummariser::waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) {
  waits_[thread].add(time_ns, duration_ns);
}

void RunSummariser::gap(ThreadId thread, int64_t /*time_ns*/, uint64_t /*lost_events*/) {
  summary_.sequences[thread].note_gap();
  summary_.has_gaps = true;
}

void RunSummariser::paused(ThreadId thread, int64_t /*from_ns*/, int64_t /*to_ns*/) {
  summary_.sequences[thread].note_gap();
}

void RunSummariser::sample(const CpuSample& sample) {
  if (sample.in_hooks) return;
  summary_.functions[keys_[sample.frames.back().function]].cpu_ns += sample.cpu_ns;
  summary_.all.cpu_ns += sample.cpu_ns;
  longest_sample_ns_ = std::max(longest_sample_ns_, sample.cpu_ns);
}

RunSummary RunSummariser::finish() {
  if (const Sampling& sampling = catalog_.sampling; !sampling.incomplete && sampling.lost == 0) {
    summary_.sample_ns = std::max(sampling.period_ns, longest_sample_ns_);
    summary_.sees_kernel = sampling.sees_kernel;
  }
  for (FunctionId id = 0; id < times_.size(); ++id) {
    const int64_t stall_ns = possible_stalls_ns(times_[id].self_times);
    add(summary_.functions[keys_[id]], times_[id].self, stall_ns);
    add(summary_.all, times_[id].self, stall_ns);
  }
  for (const Edge& edge : graph_.finish()) {
    if (edge.calls == 0) continue;
    summary_.functions[keys_[edge.callee]].calls += edge.calls;
    summary_.all.calls += edge.calls;
    summary_.edges.push_back({edge.caller != kNone ? keys_[edge.caller] : kNone, keys_[edge.callee],
                              edge.site != kNone ? &catalog_.call_sites[edge.site] : nullptr, edge.calls});
  }
  return std::move(summary_);
}

}  // namespace calltape
