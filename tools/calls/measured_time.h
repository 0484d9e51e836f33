// Times that know whether they are estimates.
#pragma once

#include <cstdint>

namespace calltape {

struct MeasuredTime {
  int64_t ns = 0;
  bool estimated = false;
};

// A sum of times. It is an estimate once more than a tenth of it is.
struct TimeSum {
  int64_t ns = 0;
  int64_t estimated_ns = 0;

  // Sums wrap around rather than overflow, since a damaged tape may hold any time.
  void add(int64_t more_ns, int64_t of_which_estimated_ns) {
    __builtin_add_overflow(ns, more_ns, &ns);
    __builtin_add_overflow(estimated_ns, of_which_estimated_ns, &estimated_ns);
  }
  void add(MeasuredTime time) { add(time.ns, time.ns * static_cast<int64_t>(time.estimated)); }
  void add(const TimeSum& other) { add(other.ns, other.estimated_ns); }
  [[nodiscard]] MeasuredTime value() const { return {ns, estimated_ns > ns / 10}; }
};

}  // namespace calltape
