// The distribution of one function's durations, in bounded memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/measured_time.h"

namespace calltape {

// The first kExactSamples durations are kept as they are. After that each power of two is split into 32
// buckets, so a percentile is off by at most 1/64. Only the span of buckets in use is allocated.
class Histogram {
 public:
  static constexpr size_t kExactSamples = 64;

  // The duration must not be negative.
  void add(MeasuredTime duration) {
    const size_t index = counter_of(duration) - first_counter_;
    if (index < counter_count_) [[likely]] {
      ++values_[index];
    } else {
      add_outside_span(duration);
    }
  }

  // The shortest duration that `percent` of all do not exceed; nothing if there are none.
  [[nodiscard]] std::optional<MeasuredTime> percentile(unsigned percent) const;
  [[nodiscard]] uint64_t estimated_count() const;

 private:
  static constexpr unsigned kPrecisionBits = 5;

  // A bucket has two counters: one for measured durations, then one for estimates.
  static size_t counter_of(MeasuredTime duration) {
    const auto ns = static_cast<uint64_t>(duration.ns);
    const uint64_t shift = std::bit_width(ns | (1U << kPrecisionBits)) - (kPrecisionBits + 1);
    return ((shift << kPrecisionBits) + (ns >> shift)) * 2 + static_cast<size_t>(duration.estimated);
  }
  static int64_t middle_of(size_t bucket);
  void add_outside_span(MeasuredTime duration);
  void count(MeasuredTime duration);

  uint32_t first_counter_ = 0;
  uint32_t counter_count_ = 0;
  // The counters or, while there are none, samples: twice the duration, plus one for an estimate.
  std::vector<uint64_t> values_;
};

}  // namespace calltape
