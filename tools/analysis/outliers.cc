#include "tools/analysis/outliers.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

namespace calltape {
namespace {

constexpr size_t kMostSamples = 128;
constexpr size_t kMostTypical = 32;
// An outlier takes this many times the median, and this much longer.
constexpr int64_t kOutlierFactor = 3;
constexpr int64_t kLeastExcessNs = 10'000;

int64_t duration_of(const Call& call) { return std::max<int64_t>(call.end_ns - call.begin_ns, 0); }

bool is_slower(const Call& a, const Call& b) {
  return std::pair(duration_of(a), b.serial) > std::pair(duration_of(b), a.serial);
}

// Mixed well, so that the sample does not fall in step with a loop of the program.
uint64_t hash_of(uint64_t serial) {
  serial *= 0x9e3779b97f4a7c15U;
  return (serial ^ (serial >> 32)) * 0xd6e8feb86659fd93U;
}

bool encloses(const Call& outer, const Call& inner) {
  return outer.thread == inner.thread && outer.serial <= inner.serial && outer.begin_ns <= inner.begin_ns &&
         inner.end_ns <= outer.end_ns && outer.depth <= inner.depth;
}

Outlier outlier_for(const Call& call, const SlowCall* kept = nullptr) {
  Outlier outlier{.call = call, .typical = {}, .kept = kept};
  outlier.call.values = nullptr;
  return outlier;
}

}  // namespace

OutlierSearch::OutlierSearch(const Catalog& catalog, const std::vector<FunctionId>& functions, size_t count)
    : catalog_(catalog),
      goal_(!functions.empty()           ? Goal::kSlowest
            : catalog.slow_calls.empty() ? Goal::kUnusual
                                         : Goal::kKept),
      count_(count),
      gates_(catalog.functions.size(), {.slow_ns = INT64_MAX, .sample_below = 0}),
      found_(catalog.functions.size()),
      kept_(catalog.slow_calls.size()),
      last_closed_(catalog) {
  absl::flat_hash_map<std::string_view, std::vector<size_t>> kept_by_name;
  for (size_t index = 0; index < kept_.size(); ++index)
    kept_by_name[catalog.slow_calls[index].function].push_back(index);
  for (const FunctionId id : functions) gates_[id] = {};
  for (FunctionId id = 0; id < gates_.size(); ++id) {
    const Function& function = catalog.functions[id];
    if (goal_ == Goal::kUnusual && function.is_counted()) gates_[id] = {.slow_ns = kLeastExcessNs};
    if (const auto kept = kept_by_name.find(function.name); kept != kept_by_name.end()) {
      found_[id].kept = kept->second;
      if (goal_ == Goal::kKept) gates_[id] = {};
    }
  }
}

[[gnu::always_inline]] inline void OutlierSearch::note(const Call& call, bool recursive) {
  Gate& gate = gates_[call.function];
  gate.calls += static_cast<uint64_t>(call.start != Call::Start::kBeforeTape);
  if (hash_of(call.serial) < gate.sample_below) [[unlikely]]
    note_sample(call);
  if (call.end_ns - call.begin_ns > gate.slow_ns) [[unlikely]]
    note_slow(call, recursive);
}

void OutlierSearch::close(const Call& call) {
  if (!last_closed_.is_current(call.thread)) [[unlikely]] {
    prepare_and_close(call);
    return;
  }
  const uint64_t previous = std::exchange(last_closed_.current()[call.function], call.serial);
  if (call.is_over()) note(call, previous > call.serial);
}

[[gnu::noinline]] void OutlierSearch::prepare_and_close(const Call& call) {
  FunctionTable<uint64_t>& table = last_closed_.select(call.thread);
  if (!table.is_allocated()) table = FunctionTable<uint64_t>(gates_.size());
  close(call);
}

void OutlierSearch::abandon(const Call& call) { note(call, false); }

[[gnu::noinline]] void OutlierSearch::note_sample(const Call& call) {
  if (call.start == Call::Start::kBeforeTape || call.end == Call::End::kUnfinished) return;
  std::vector<Sample>& samples = found_[call.function].samples;
  samples.push_back({duration_of(call), call.serial});
  if (samples.size() < kMostSamples) return;
  const uint64_t limit = gates_[call.function].sample_below /= 2;
  std::erase_if(samples, [limit](const Sample& sample) { return hash_of(sample.serial) >= limit; });
}

[[gnu::noinline]] void OutlierSearch::note_slow(const Call& call, bool recursive) {
  Found& found = found_[call.function];
  for (const size_t index : found.kept) {
    const SlowCall& kept = catalog_.slow_calls[index];
    if (kept.thread != call.thread || call.end_ns < kept.begin_ns || call.begin_ns > kept.end_ns) continue;
    const int64_t distance_ns = std::abs(call.begin_ns - kept.begin_ns) + std::abs(call.end_ns - kept.end_ns);
    if (distance_ns < kept_[index].distance_ns) kept_[index] = {call, distance_ns};
  }
  if (goal_ == Goal::kKept) return;
  // A call that holds calls of its own function is long by nature. An idle thread ends in a long call.
  const bool comparable = !recursive && !call.estimated && call.end != Call::End::kUnfinished &&
                          call.start != Call::Start::kBeforeTape;
  if (goal_ == Goal::kUnusual && !comparable) return;
  found.slowest.push_back(call);
  std::ranges::push_heap(found.slowest, is_slower);
  // Some of a function's slowest may lie in one outlier of another, so there are spares.
  if (found.slowest.size() <= 2 * count_) return;
  std::ranges::pop_heap(found.slowest, is_slower);
  found.slowest.pop_back();
  if (found.kept.empty()) gates_[call.function].slow_ns = duration_of(found.slowest.front());
}

int64_t OutlierSearch::median_of(FunctionId function) const {
  const std::vector<Sample>& samples = found_[function].samples;
  return samples.empty() ? 0 : samples[(samples.size() - 1) / 2].duration_ns;
}

// The slowest call of all, and those of the next that are well above their median.
std::vector<Outlier> OutlierSearch::slowest() const {
  std::vector<Call> calls;
  for (const Found& found : found_) calls.insert(calls.end(), found.slowest.begin(), found.slowest.end());
  std::ranges::sort(calls, is_slower);
  std::vector<Outlier> outliers;
  for (const Call& call : calls) {
    if (outliers.size() == count_) break;
    const int64_t median_ns = median_of(call.function);
    const bool stands_out = duration_of(call) - median_ns > median_ns / 2;
    const auto is_around = [&](const Outlier& other) { return encloses(other.call, call); };
    if (outliers.empty() || (stands_out && std::ranges::none_of(outliers, is_around)))
      outliers.push_back(outlier_for(call));
  }
  return outliers;
}

std::vector<Outlier> OutlierSearch::kept() const {
  std::vector<Outlier> outliers;
  absl::flat_hash_set<uint64_t> serials;  // One call may have broken several rules.
  for (size_t index = 0; index < kept_.size() && outliers.size() < count_; ++index) {
    const Call& call = kept_[index].call;
    if (call.function != kNone && serials.insert(call.serial).second)
      outliers.push_back(outlier_for(call, &catalog_.slow_calls[index]));
  }
  return outliers;
}

// A stall makes outliers of many calls around it. The outermost stands for them, since explaining it leads
// down to the others.
std::vector<Outlier> OutlierSearch::unusual() const {
  const auto excess_of = [this](const Call& call) { return duration_of(call) - median_of(call.function); };
  std::vector<Call> calls;
  for (const Found& found : found_) {
    if (found.samples.size() <= kEnoughPeers) continue;
    for (const Call& call : found.slowest) {
      if (duration_of(call) / kOutlierFactor >= median_of(call.function) && excess_of(call) >= kLeastExcessNs)
        calls.push_back(call);
    }
  }
  std::ranges::sort(calls, [&](const Call& a, const Call& b) {
    return std::pair(excess_of(a), b.serial) > std::pair(excess_of(b), a.serial);
  });
  std::vector<Outlier> outliers;
  for (const Call& call : calls) {
    if (outliers.size() == count_) break;
    if (std::ranges::any_of(outliers, [&](const Outlier& other) { return encloses(other.call, call); }))
      continue;
    const Call* outermost = &call;
    for (const Call& other : calls) {
      if (encloses(other, *outermost)) outermost = &other;
    }
    outliers.push_back(outlier_for(*outermost));
  }
  return outliers;
}

std::vector<uint64_t> OutlierSearch::typical_calls(FunctionId function,
                                                   const std::vector<Outlier>& outliers) const {
  std::vector<Sample> samples = found_[function].samples;
  const auto drop = [&](const Call& call) {
    std::erase_if(samples, [&](const Sample& sample) { return sample.serial == call.serial; });
  };
  for (const Outlier& outlier : outliers) drop(outlier.call);
  for (const size_t index : found_[function].kept) drop(kept_[index].call);
  if (samples.empty()) return {};

  const int64_t median_ns = samples[(samples.size() - 1) / 2].duration_ns;
  const auto distance_of = [&](const Sample& sample) { return std::abs(sample.duration_ns - median_ns); };
  std::ranges::sort(samples, {}, [&](const Sample& one) { return std::pair(distance_of(one), one.serial); });
  std::vector<uint64_t> serials;
  for (const Sample& sample : samples) {
    if (serials.size() < kMostTypical && distance_of(sample) <= median_ns / 4)
      serials.push_back(sample.serial);
  }
  return serials;
}

std::vector<Outlier> OutlierSearch::finish() {
  for (Found& found : found_) std::ranges::sort(found.samples, {}, &Sample::duration_ns);
  std::vector<Outlier> outliers = goal_ == Goal::kSlowest ? slowest()
                                  : goal_ == Goal::kKept  ? kept()
                                                          : unusual();
  absl::flat_hash_map<FunctionId, std::vector<uint64_t>> typical;
  for (Outlier& outlier : outliers) {
    const FunctionId function = outlier.call.function;
    if (!typical.contains(function)) typical[function] = typical_calls(function, outliers);
    outlier.typical = typical[function];
    outlier.function_calls = gates_[function].calls;
  }
  return outliers;
}

}  // namespace calltape
