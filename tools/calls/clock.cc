#include "tools/calls/clock.h"

#include "runtime/core/word.h"

namespace calltape {

std::vector<TickScale> make_tick_scales(const TapeIndex& index, Catalog& catalog) {
  uint64_t start = INT64_MAX;
  for (const Part& part : index.parts) {
    if (part.first_clock) start = std::min(start, part.first_clock->unix_ns());
  }
  catalog.start_unix_ns = start != INT64_MAX ? static_cast<int64_t>(start) : 0;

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
      scales.emplace_back(origin, std::min<uint64_t>(first.unix_ns() - start, INT64_MAX), rate);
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
