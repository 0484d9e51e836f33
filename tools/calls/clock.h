// Turns the ticks of stamps into nanoseconds from the start of the tapes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/tape/tape_index.h"

namespace calltape {

class TickScale {
 public:
  // Above any true time, and low enough that sums of times cannot overflow.
  static constexpr double kLatestNs = 1e17;

  TickScale(uint64_t origin_ticks, int64_t origin_ns, double ns_per_tick)
      : origin_ticks_(static_cast<int64_t>(origin_ticks)),
        origin_ns_(static_cast<double>(origin_ns)),
        ns_per_tick_(ns_per_tick) {}

  // Takes at most 61 bits.
  [[nodiscard]] int64_t ns(uint64_t ticks) const {
    const auto elapsed = static_cast<double>(static_cast<int64_t>(ticks) - origin_ticks_);
    return static_cast<int64_t>(std::clamp(origin_ns_ + elapsed * ns_per_tick_, 0.0, kLatestNs));
  }

 private:
  int64_t origin_ticks_;
  double origin_ns_;
  double ns_per_tick_;
};

// One for each part. Sets the catalog's start time, and adds a problem if a part lacks its clock readings.
std::vector<TickScale> make_tick_scales(const TapeIndex& index, Catalog& catalog);

}  // namespace calltape
