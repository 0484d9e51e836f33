// Finds filter values under which an export fits its viewer.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>

namespace calltape {

// Counts durations by the round values 1, 2, 5, 10, 20 and so on that they reach.
class DurationCensus {
 public:
  struct Choice {
    std::string min_time;  // As the option takes it: `20us`.
    uint64_t kept = 0;
  };

  DurationCensus();

  void add(int64_t duration_ns) {
    if (static_cast<uint64_t>(duration_ns) < brief_counts_.size()) [[likely]] {
      ++brief_counts_[duration_ns];
    } else {
      ++counts_[step_of(duration_ns)];
    }
  }

  // The least round duration that no more than `most` reach.
  [[nodiscard]] Choice choose(uint64_t most) const;

 private:
  static constexpr size_t kSteps = 59;  // 0, then 1 to 5e18, then the largest number.

  [[nodiscard]] size_t step_of(int64_t duration_ns) const {
    // No two round values lie between a power of two and the next.
    const uint8_t step = step_below_[std::bit_width(static_cast<uint64_t>(duration_ns))];
    return step + static_cast<size_t>(duration_ns >= steps_[step + 1]);
  }

  std::array<uint64_t, 1024> brief_counts_{};  // By nanoseconds, which is quicker.
  std::array<int64_t, kSteps> steps_{};
  std::array<uint8_t, 65> step_below_{};  // By bit width: the last step that all such numbers reach.
  std::array<uint64_t, kSteps> counts_{};
};

}  // namespace calltape
