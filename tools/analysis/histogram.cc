#include "tools/analysis/histogram.h"

#include <cmath>
#include <utility>

namespace calltape {
namespace {

MeasuredTime from_sample(uint64_t sample) { return {static_cast<int64_t>(sample / 2), sample % 2 == 1}; }

}  // namespace

int64_t Histogram::lowest_of(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kPrecisionBits, 1) - 1;
  return static_cast<int64_t>(std::min<uint64_t>((bucket - (shift << kPrecisionBits)) << shift, INT64_MAX));
}

void Histogram::add_outside_span(MeasuredTime duration) {
  if (counter_count_ == 0 && values_.size() < kExactSamples) {
    values_.push_back(static_cast<uint64_t>(duration.ns) * 2 + static_cast<uint64_t>(duration.estimated));
  } else {
    add_many(duration, 1);
  }
}

void Histogram::add_many(MeasuredTime duration, uint64_t times) {
  if (counter_count_ == 0) {
    for (const uint64_t sample : std::exchange(values_, {})) add_many(from_sample(sample), 1);
  }
  const size_t counter = counter_of(duration);
  const auto bucket_start = static_cast<uint32_t>(counter - counter % 2);
  if (values_.empty()) first_counter_ = bucket_start;
  if (bucket_start < first_counter_) {
    values_.insert(values_.begin(), first_counter_ - bucket_start, 0);
    first_counter_ = bucket_start;
  }
  values_.resize(std::max<size_t>(values_.size(), bucket_start + 2 - first_counter_));
  counter_count_ = static_cast<uint32_t>(values_.size());
  values_[counter - first_counter_] += times;
}

std::vector<Histogram::Bin> Histogram::fine_bins() const {
  std::vector<Bin> bins;
  if (counter_count_ == 0) {
    std::vector<uint64_t> samples = values_;
    std::ranges::sort(samples);
    for (const uint64_t sample : samples) {
      const int64_t ns = std::min(from_sample(sample).ns, INT64_MAX - 1);
      bins.push_back({ns, ns + 1, 1, sample % 2});
    }
    return bins;
  }
  for (size_t index = 0; index < values_.size(); index += 2) {
    const size_t bucket = (first_counter_ + index) / 2;
    if (const uint64_t count = values_[index] + values_[index + 1]; count > 0)
      bins.push_back({lowest_of(bucket), lowest_of(bucket + 1), count, values_[index + 1]});
  }
  return bins;
}

std::vector<Histogram::Bin> Histogram::coarse_bins(size_t most) const {
  const std::vector<Bin> fine = fine_bins();
  if (fine.empty()) return {};
  unsigned shift = 0;
  const auto group_of = [&shift](const Bin& bin) { return bucket_of(bin.from_ns) >> shift; };
  while (shift < kPrecisionBits && group_of(fine.back()) - group_of(fine.front()) >= most) ++shift;

  std::vector<Bin> bins;
  for (size_t group = group_of(fine.front()); group <= group_of(fine.back()); ++group)
    bins.push_back({lowest_of(group << shift), lowest_of((group + 1) << shift)});
  for (const Bin& part : fine) {
    Bin& bin = bins[group_of(part) - group_of(fine.front())];
    bin.count += part.count;
    bin.estimated += part.estimated;
  }
  return bins;
}

std::optional<MeasuredTime> Histogram::percentile(double percent) const {
  const std::vector<Bin> bins = fine_bins();
  uint64_t count = 0;
  for (const Bin& bin : bins) count += bin.count;
  constexpr uint64_t kWhole = 10'000;  // Whole numbers, so that 99.9% of 1,000 is 999 and no more.
  const uint64_t rank = (count * std::llround(percent * 100) + kWhole - 1) / kWhole;
  uint64_t seen = 0;
  for (const Bin& bin : bins) {
    seen += bin.count;
    if (seen >= rank) return MeasuredTime{bin.middle_ns(), 2 * bin.estimated >= bin.count};
  }
  return std::nullopt;
}

uint64_t Histogram::estimated_count() const {
  if (counter_count_ == 0) {
    return std::ranges::count_if(values_, [](uint64_t sample) { return from_sample(sample).estimated; });
  }
  uint64_t sum = 0;
  for (size_t index = 1; index < values_.size(); index += 2) sum += values_[index];
  return sum;
}

}  // namespace calltape
