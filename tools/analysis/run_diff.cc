#include "tools/analysis/run_diff.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>
#include <tuple>

namespace calltape {
namespace {

using Runs = std::span<const RunSummary>;
using Totals = RunSummary::Totals;

// With one run a side, what the speed of a machine may add to a time. Further runs divide these.
constexpr double kDrift = 0.75;
constexpr double kOneStallNs = 30e6;
// No number of runs makes a smaller change real.
constexpr double kLeastDrift = 0.05;
constexpr double kLeastShareOfRun = 0.005;
constexpr double kLeastChangeNs = 500e3;
// With fewer calls than this, all of them may have stalled.
constexpr double kFewCalls = 8;
// Spreads of the runs that a change must exceed, before dividing by the root of their number.
constexpr double kSpreads = 3;

// One quantity over the runs of one side.
struct Sample {
  template <typename Quantity>
  Sample(Runs runs, FunctionKey function, Quantity quantity) : count(static_cast<double>(runs.size())) {
    std::vector<double> values;
    for (const RunSummary& run : runs)
      values.push_back(static_cast<double>(quantity(function != kNone ? run.functions[function] : run.all)));
    std::ranges::sort(values);
    const size_t last = values.size() - 1;
    median = (values[last / 2] + values[last - last / 2]) / 2;
    spread = (values[last - last / 4] - values[last / 4]) * (last < 4 ? 0.6 : 1);
  }

  double count;
  double median = 0;
  double spread = 0;  // Between the quartiles; for under five runs, estimated from their range.
};

int64_t rounded(double number) { return std::llround(std::clamp(number, 0.0, 4e18)); }

double noise_between(const Sample& a, const Sample& b) {
  const auto noise_of = [](const Sample& side, const Sample& other) {
    return kSpreads * (side.count > 1 ? side : other).spread / std::sqrt(side.count);
  };
  return noise_of(a, b) + noise_of(b, a);
}

uint64_t calls_of(const Totals& totals) { return totals.calls; }
int64_t time_of(const Totals& totals) { return totals.self.ns; }
int64_t stall_time_of(const Totals& totals) { return totals.stall_ns; }
double steady_time_of(const Totals& totals) {
  return std::max(static_cast<double>(totals.self.ns) - static_cast<double>(totals.stall_ns), 0.0);
}

Change count_change(Runs before, Runs after, FunctionKey function) {
  const Sample a(before, function, calls_of);
  const Sample b(after, function, calls_of);
  return {function, rounded(a.median), rounded(b.median), rounded(noise_between(a, b))};
}

// A change shows either in the times without possible stalls, or in whole times that many runs agree on.
Change time_change(Runs before, Runs after, FunctionKey function, double least_ns) {
  const Sample a(before, function, time_of);
  const Sample b(after, function, time_of);
  const auto [quicker, slower] = b.median > a.median ? std::pair(before, after) : std::pair(after, before);
  const auto slower_runs = static_cast<double>(slower.size());
  const bool few_calls = Sample(slower, function, calls_of).median < kFewCalls;
  const auto noise_of = [&](const Sample& quick, const Sample& slow) {
    return noise_between(quick, slow) + kDrift * quick.median * (1 / quick.count + 1 / slow.count) / 2 +
           (few_calls ? (quick.median + kOneStallNs) / slower_runs : 0) +
           std::max(kLeastDrift * quick.median, least_ns);
  };
  const Sample steady_quick(quicker, function, steady_time_of);
  const Sample steady_slow(slower, function, steady_time_of);
  const double unsteady_ns = std::abs(b.median - a.median) - (steady_slow.median - steady_quick.median);
  const double stall_ns = Sample(slower, function, stall_time_of).median;
  const double noise_ns =
      std::min(noise_of(steady_quick, steady_slow) + std::max(unsteady_ns, 0.0),
               noise_of(Sample(quicker, function, time_of), Sample(slower, function, time_of)) +
                   stall_ns / std::max(std::min(a.count, b.count) - 1, 1.0));
  const auto is_estimate = [](const Totals& totals) { return totals.self.value().estimated; };
  return {function, rounded(a.median), rounded(b.median), rounded(noise_ns),
          Sample(before, function, is_estimate).median + Sample(after, function, is_estimate).median > 0};
}

// Besides the speed of the machine, the number of samples varies by its root.
Change cpu_change(Runs before, Runs after, FunctionKey function, int64_t sample_ns) {
  constexpr double kDeviations = 5;  // Hundreds of functions get their chance.
  const auto cpu_of = [](const Totals& totals) { return totals.cpu_ns; };
  const Sample a(before, function, cpu_of);
  const Sample b(after, function, cpu_of);
  const double chance_ns =
      kDeviations * std::sqrt(static_cast<double>(sample_ns) * (a.median / a.count + b.median / b.count));
  const double drift = std::max(kDrift * (1 / a.count + 1 / b.count) / 2, kLeastDrift);
  return {function, rounded(a.median), rounded(b.median),
          rounded(noise_between(a, b) + chance_ns + drift * std::min(a.median, b.median))};
}

void compare_cpu_times(Runs before, Runs after, RunDiff& diff) {
  int64_t sample_ns = 0;
  for (const Runs side : {before, after}) {
    for (const RunSummary& run : side) {
      if (run.sample_ns == 0 || run.sees_kernel != before.front().sees_kernel) return;
      sample_ns = std::max(sample_ns, run.sample_ns);
    }
  }
  diff.all_cpu = cpu_change(before, after, kNone, sample_ns);
  for (FunctionKey key = 0; key < before.front().functions.size(); ++key) {
    if (const Change cpu = cpu_change(before, after, key, sample_ns); cpu.is_real())
      diff.cpu_times.push_back(cpu);
  }
}

// The calls along one edge in each run of each side.
struct EdgeCalls {
  std::array<std::vector<uint64_t>, 2> by_run;
  const CallSite* site = nullptr;

  [[nodiscard]] bool is_in_any(size_t side) const { return !by_run[side].empty(); }
  [[nodiscard]] bool is_in_all(size_t side) const {
    return is_in_any(side) && std::ranges::count(by_run[side], 0) == 0;
  }
  [[nodiscard]] uint64_t median(size_t side) const {
    std::vector<uint64_t> calls = by_run[side];
    std::ranges::sort(calls);
    return calls[calls.size() / 2];
  }
};

// A site is known by its caller and the name of its pointer, since its line may move.
void compare_edges(std::array<Runs, 2> sides, RunDiff& diff) {
  using Site = std::pair<FunctionKey, std::optional<std::string_view>>;
  std::map<std::pair<Site, FunctionKey>, EdgeCalls> edges;
  std::map<Site, std::array<const CallSite*, 2>> sites;
  std::map<std::pair<FunctionKey, FunctionKey>, std::array<bool, 2>> pairs;
  for (size_t side = 0; side < 2; ++side) {
    for (size_t run = 0; run < sides[side].size(); ++run) {
      for (const RunSummary::KeyedEdge& edge : sides[side][run].edges) {
        const Site site{edge.caller,
                        edge.site ? std::optional<std::string_view>(edge.site->via) : std::nullopt};
        EdgeCalls& calls = edges[{site, edge.callee}];
        calls.by_run[side].resize(sides[side].size());
        calls.by_run[side][run] += edge.calls;
        calls.site = sites[site][side] = edge.site;
        pairs[{edge.caller, edge.callee}][side] = true;
      }
    }
  }
  std::map<Site, Retargeting> retargeted;
  for (const auto& [key, calls] : edges) {
    if (calls.is_in_any(0) && calls.is_in_any(1)) continue;
    const auto& [site, callee] = key;
    const size_t side = calls.is_in_any(0) ? 0 : 1;
    const EdgeChange change{site.first, callee, calls.site, calls.median(side)};
    if (!calls.is_in_all(side)) {
      ++diff.unsteady_edges;
    } else if (sites[site][1 - side] != nullptr) {
      Retargeting& pointer =
          retargeted.try_emplace(site, Retargeting{site.first, sites[site][1]}).first->second;
      (side == 0 ? pointer.lost : pointer.gained).push_back(change);
    } else if (!pairs[{site.first, callee}][1 - side]) {
      (side == 0 ? diff.lost_edges : diff.new_edges).push_back(change);
    }
  }
  const auto sort = [](std::vector<EdgeChange>& list) {
    std::ranges::sort(list, {},
                      [](const EdgeChange& one) { return std::tuple(~one.calls, one.caller, one.callee); });
  };
  sort(diff.new_edges);
  sort(diff.lost_edges);
  for (auto& [site, pointer] : retargeted) {
    sort(pointer.lost);
    sort(pointer.gained);
    diff.retargeted.push_back(std::move(pointer));
  }
}

}  // namespace

RunDiff compare_runs(Runs before, Runs after) {
  RunDiff diff;
  compare_edges({before, after}, diff);
  diff.all_calls = count_change(before, after, kNone);
  diff.all_time = time_change(before, after, kNone, kLeastChangeNs);
  const auto run_ns = static_cast<double>(std::max(diff.all_time.before, diff.all_time.after));
  const double least_ns = std::max(kLeastChangeNs, kLeastShareOfRun * run_ns);
  for (FunctionKey key = 0; key < before.front().functions.size(); ++key) {
    if (const Change count = count_change(before, after, key); count.is_real()) diff.counts.push_back(count);
    const Change time = time_change(before, after, key, least_ns);
    const auto change_ns = static_cast<double>(std::abs(time.growth()));
    if (time.is_real()) {
      diff.times.push_back(time);
    } else if (change_ns > std::max({kLeastChangeNs, run_ns / 10, static_cast<double>(time.before) / 4})) {
      diff.doubtful_times.push_back(time);
    }
  }
  compare_cpu_times(before, after, diff);
  for (std::vector<Change>* list : {&diff.counts, &diff.times, &diff.doubtful_times, &diff.cpu_times})
    std::ranges::sort(*list, {},
                      [](const Change& one) { return std::pair(-std::abs(one.growth()), one.function); });
  return diff;
}

}  // namespace calltape
