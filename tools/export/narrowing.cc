#include "tools/export/narrowing.h"

#include <fmt/core.h>

#include <algorithm>

namespace calltape {

DurationCensus::DurationCensus() {
  for (size_t step = 1; step + 1 < kSteps; ++step)
    steps_[step] = step <= 3 ? std::array{1, 2, 5}[step - 1] : 10 * steps_[step - 3];
  steps_.back() = INT64_MAX;
  for (size_t width = 1; width < 64; ++width)
    step_below_[width] = std::ranges::upper_bound(steps_, int64_t{1} << (width - 1)) - steps_.begin() - 1;
}

DurationCensus::Choice DurationCensus::choose(uint64_t most) const {
  std::array<uint64_t, kSteps> counts = counts_;
  for (size_t ns = 0; ns < brief_counts_.size(); ++ns) counts[step_of(ns)] += brief_counts_[ns];
  size_t step = kSteps - 1;
  uint64_t kept = 0;
  for (; step > 1 && kept + counts[step - 1] <= most; --step) kept += counts[step - 1];
  int64_t number = steps_[step];
  size_t unit = 0;
  for (; unit < 3 && number >= 1000; ++unit) number /= 1000;
  return {fmt::format("{}{}", number, std::array{"ns", "us", "ms", "s"}[unit]), kept};
}

}  // namespace calltape
