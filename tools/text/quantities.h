// Durations, sizes and counts as people type and read them.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "tools/calls/measured_time.h"

namespace calltape {

// Nanoseconds from the tape's start, both ends included.
struct TimeRange {
  int64_t from_ns = std::numeric_limits<int64_t>::min();
  int64_t to_ns = std::numeric_limits<int64_t>::max();

  [[nodiscard]] bool contains(int64_t time_ns) const { return from_ns <= time_ns && time_ns <= to_ns; }
  bool operator==(const TimeRange&) const = default;
};

// The parsers throw std::runtime_error with a message that quotes the text.
int64_t parse_duration(std::string_view text);      // `10us`, `1.5ms`
TimeRange parse_time_range(std::string_view text);  // `1s..1.5s`, `..20ms`, `2s..`
uint64_t parse_size(std::string_view text);         // `4096`, `64K`, `16MiB`

std::string format_duration(int64_t ns);   // `1.23 ms`
std::string format_instant(int64_t ns);    // `0.001234s`, which parse_duration() takes back
std::string format_size(uint64_t bytes);   // `1.5 MiB`
std::string format_count(uint64_t count);  // `1,234,567`
// `1.23 ms`, or `~1.23 ms` for an estimate.
std::string format_time(MeasuredTime time);
// 0 if the whole is.
double percent_of(uint64_t part, uint64_t whole);
// `1 call`, `2 calls`, `2 processes`
std::string count_of(uint64_t count, std::string_view noun);

}  // namespace calltape
