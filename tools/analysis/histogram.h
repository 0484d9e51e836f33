// The distribution of one function's durations, in bounded memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tools/calls/measured_time.h"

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

  void add_many(MeasuredTime duration, uint64_t times);

  // Durations from `from_ns` up to, but without, `to_ns`.
  struct Bin {
    int64_t from_ns = 0;
    int64_t to_ns = 0;
    uint64_t count = 0;
    uint64_t estimated = 0;

    [[nodiscard]] int64_t middle_ns() const { return from_ns + (to_ns - from_ns) / 2; }
  };
  // The bins that are not empty, in rising order and as fine as they are kept.
  [[nodiscard]] std::vector<Bin> fine_bins() const;
  // Adjoining bins from the shortest duration to the longest: at most `most`, or one for each power of two.
  [[nodiscard]] std::vector<Bin> coarse_bins(size_t most) const;

  // The shortest duration that `percent` of all do not exceed; nothing if there are none.
  [[nodiscard]] std::optional<MeasuredTime> percentile(double percent) const;
  [[nodiscard]] uint64_t estimated_count() const;

 private:
  static constexpr unsigned kPrecisionBits = 5;

  // A bucket has two counters: one for measured durations, then one for estimates.
  static size_t counter_of(MeasuredTime duration) {
    const auto ns = static_cast<uint64_t>(duration.ns);
    const uint64_t shift = std::bit_width(ns | (1U << kPrecisionBits)) - (kPrecisionBits + 1);
    return ((shift << kPrecisionBits) + (ns >> shift)) * 2 + static_cast<size_t>(duration.estimated);
  }
  static size_t bucket_of(int64_t ns) { return counter_of({ns, false}) / 2; }
  static int64_t lowest_of(size_t bucket);
  void add_outside_span(MeasuredTime duration);

  uint32_t first_counter_ = 0;
  uint32_t counter_count_ = 0;
  // The counters or, while there are none, samples: twice the duration, plus one for an estimate.
  std::vector<uint64_t> values_;
};

}  // namespace calltape
