#include "tools/analysis/histogram.h"

#include <numeric>
#include <utility>

namespace calltape {
namespace {

MeasuredTime from_sample(uint64_t sample) { return {static_cast<int64_t>(sample / 2), sample % 2 == 1}; }

uint64_t rank_of(unsigned percent, uint64_t count) {
  return std::max<uint64_t>((count * percent + 99) / 100, 1);
}

}  // namespace

int64_t Histogram::middle_of(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kPrecisionBits, 1) - 1;
  const uint64_t lowest = (bucket - (shift << kPrecisionBits)) << shift;
  return static_cast<int64_t>(lowest + (uint64_t{1} << shift) / 2);
}

void Histogram::add_outside_span(MeasuredTime duration) {
  if (counter_count_ == 0) {
    if (values_.size() < kExactSamples) {
      values_.push_back(static_cast<uint64_t>(duration.ns) * 2 + static_cast<uint64_t>(duration.estimated));
      return;
    }
    for (const uint64_t sample : std::exchange(values_, {})) count(from_sample(sample));
  }
  count(duration);
}

void Histogram::count(MeasuredTime duration) {
  const size_t counter = counter_of(duration);
  const auto bucket_start = static_cast<uint32_t>(counter - counter % 2);
  if (values_.empty()) first_counter_ = bucket_start;
  if (bucket_start < first_counter_) {
    values_.insert(values_.begin(), first_counter_ - bucket_start, 0);
    first_counter_ = bucket_start;
  }
  values_.resize(std::max<size_t>(values_.size(), bucket_start + 2 - first_counter_));
  counter_count_ = static_cast<uint32_t>(values_.size());
  ++values_[counter - first_counter_];
}

std::optional<MeasuredTime> Histogram::percentile(unsigned percent) const {
  if (values_.empty()) return std::nullopt;
  if (counter_count_ == 0) {
    std::vector<uint64_t> samples = values_;
    std::ranges::sort(samples);
    return from_sample(samples[rank_of(percent, samples.size()) - 1]);
  }
  uint64_t rank = rank_of(percent, std::reduce(values_.begin(), values_.end()));
  size_t index = 0;
  for (; rank > values_[index] + values_[index + 1]; index += 2) rank -= values_[index] + values_[index + 1];
  return MeasuredTime{middle_of((first_counter_ + index) / 2), values_[index + 1] >= values_[index]};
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
