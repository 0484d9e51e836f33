// Gives the recorder's ticks for those of a process that has another clock: one under an emulator, or a
// 32-bit one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/port/linux/session.h"

namespace calltape {

class ClockConverter {
 public:
  ClockConverter() = default;
  // The first one for another clock takes a few milliseconds, to measure the recorder's.
  explicit ClockConverter(const runtime::ForeignClock& clock);

  // Whether the process has the recorder's clock, so that nothing changes.
  [[nodiscard]] bool is_same() const { return rate_ == 0; }

  // 0, which stands for no time, stays. So do the bits above kTickMask.
  [[nodiscard]] uint64_t ticks(uint64_t foreign) const;
  [[nodiscard]] std::vector<runtime::Word> words(std::span<const runtime::Word> foreign) const;

 private:
  uint64_t foreign_origin_ = 0;
  uint64_t own_origin_ = 0;
  double rate_ = 0;
};

}  // namespace calltape
