#include "tools/calls/clock.h"

#include <map>

#include "runtime/core/word.h"

namespace calltape {

namespace {

// Parts lie as their wall clocks say, but long idle times between them are closed up: they may be decades, if
// a clock was never set.
std::vector<int64_t> place_parts(const std::vector<Part>& parts, Catalog& catalog) {
  constexpr uint64_t kShortenedIdleNs = 1'000'000'000;
  constexpr uint64_t kLongestIdleNs = 3600 * kShortenedIdleNs;
  constexpr auto kLatestNs = static_cast<uint64_t>(TickScale::kLatestNs);
  std::multimap<uint64_t, size_t> by_start;
  for (size_t index = 0; index < parts.size(); ++index) {
    if (parts[index].first_clock) by_start.emplace(parts[index].first_clock->unix_ns(), index);
  }
  uint64_t origin = by_start.empty() ? 0 : by_start.begin()->first;
  catalog.start_unix_ns = origin < INT64_MAX ? static_cast<int64_t>(origin) : 0;
  std::vector<int64_t> starts(parts.size());
  uint64_t end = 0;
  for (const auto& [unix_ns, index] : by_start) {
    if (unix_ns - origin > end + kLongestIdleNs) origin = unix_ns - (end + kShortenedIdleNs);
    const uint64_t start = std::min(unix_ns - origin, kLatestNs);
    const uint64_t first = parts[index].first_clock->monotonic_ns();
    const uint64_t last = parts[index].last_clock ? parts[index].last_clock->monotonic_ns() : first;
    starts[index] = static_cast<int64_t>(start);
    end = std::max(end, start + std::min(last - std::min(first, last), kLatestNs));
  }
  return starts;
}

}  // namespace

std::vector<TickScale> make_tick_scales(const TapeIndex& index, Catalog& catalog) {
  const std::vector<int64_t> starts = place_parts(index.parts, catalog);
  std::vector<uint64_t> first_ticks(index.parts.size(), UINT64_MAX);
  for (const ThreadEntry& thread : index.threads) {
    uint64_t& first = first_ticks[index.processes[thread.process].part];
    first = std::min(first, thread.first_ticks & runtime::kTickMask);
  }

  std::vector<TickScale> scales;
  bool uncalibrated = false;
  for (const Part& part : index.parts) {
    const uint64_t first_event = first_ticks[scales.size()];
    if (part.first_clock && part.last_clock && part.last_clock->ticks() > part.first_clock->ticks() &&
        part.last_clock->monotonic_ns() > part.first_clock->monotonic_ns()) {
      const proto::Clock& first = *part.first_clock;
      const proto::Clock& last = *part.last_clock;
      const double rate = static_cast<double>(last.monotonic_ns() - first.monotonic_ns()) /
                          static_cast<double>(last.ticks() - first.ticks());
      // If the true first reading was lost to damage, events come before this one.
      const uint64_t origin = std::min(first.ticks() & runtime::kTickMask, first_event);
      scales.emplace_back(origin, starts[scales.size()], rate);
    } else {
      uncalibrated |= first_event != UINT64_MAX;
      scales.emplace_back(first_event & runtime::kTickMask, 0, 1.0);
    }
  }
  if (uncalibrated) {
    catalog.problems.emplace_back(
        "The tape lacks its clock readings, so its times are processor ticks, not nanoseconds.");
  }
  return scales;
}

}  // namespace calltape
