#include "tools/record/drain/clock_converter.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "runtime/port/linux/system.h"

namespace calltape {
namespace {

using runtime::Tag;

// Also of a number that a stray write has spoiled.
uint64_t scaled(uint64_t difference, double rate) {
  constexpr auto kLargest = static_cast<double>(runtime::kTickMask);
  return static_cast<int64_t>(
      std::clamp(static_cast<double>(static_cast<int64_t>(difference)) * rate, -kLargest, kLargest));
}

struct OwnClock {
  runtime::ClockReading start = runtime::read_clocks();
  double ticks_per_ns = 0;
};

// Once only, so that the times of all processes agree. It is good to a few parts in a million.
const OwnClock& own_clock() {
  static const OwnClock clock = [] {
    OwnClock measured;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const runtime::ClockReading end = runtime::read_clocks();
    measured.ticks_per_ns = static_cast<double>(end.ticks - measured.start.ticks) /
                            static_cast<double>(end.monotonic_ns - measured.start.monotonic_ns);
    return measured;
  }();
  return clock;
}

}  // namespace

ClockConverter::ClockConverter(const runtime::ForeignClock& clock) {
  if (clock.ticks_per_second == 0) return;
  const OwnClock& own = own_clock();
  foreign_origin_ = clock.ticks;
  own_origin_ = own.start.ticks + scaled(clock.monotonic_ns - own.start.monotonic_ns, own.ticks_per_ns);
  rate_ = own.ticks_per_ns * 1e9 / static_cast<double>(clock.ticks_per_second);
}

uint64_t ClockConverter::ticks(uint64_t foreign) const {
  const uint64_t time = foreign & runtime::kTickMask;
  if (is_same() || time == 0) return foreign;
  return foreign - time + ((own_origin_ + scaled(time - foreign_origin_, rate_)) & runtime::kTickMask);
}

std::vector<runtime::Word> ClockConverter::words(std::span<const runtime::Word> foreign) const {
  std::vector<runtime::Word> converted(foreign.begin(), foreign.end());
  for (runtime::Word& word : converted) {
    if (const Tag tag = runtime::tag_of(word);
        tag == Tag::kStamp || tag == Tag::kPaused || tag == Tag::kWaited)
      word = runtime::stamp_word(ticks(runtime::ticks_of(word)), tag);
  }
  return converted;
}

}  // namespace calltape
