// Puts the records of all processors in the order of time, each with its context, and finds the gaps.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "tools/firmware/sends.h"

namespace calltape::firmware {

struct Entry {
  // Beside those of Kind, of which kTime, kRegion, kInterrupt and kDropped do not come.
  enum Type : uint8_t { kEvent = 32, kGapBegins, kGapEnds };

  uint64_t ticks;
  uint32_t cpu;
  uint32_t task;
  uint32_t interrupt;
  uint32_t type;
  uint32_t data;
  uint32_t argument;  // Of an event: its frame address, in units of 8 bytes.
};

class RingMerger {
 public:
  explicit RingMerger(std::function<void(const Entry&)> take) : take_(std::move(take)) {}

  // Passes on the entries before which no later send can have any.
  void add(Send send);
  void finish();

  [[nodiscard]] uint64_t latest_ticks() const { return latest_ticks_; }
  [[nodiscard]] bool had_gap() const;
  [[nodiscard]] uint64_t lost_events() const;
  [[nodiscard]] uint64_t refused_events() const;

 private:
  struct Cpu {
    std::deque<Entry> entries;
    uint64_t next_record = 0;
    uint64_t ticks = 0;  // Of its latest entry.
    uint64_t events = 0;
    Stretch newest{};
    bool in_gap = false;
    bool had_gap = false;
    uint32_t task = 0;  // Of the latest entry that was passed on.
  };

  void add_excerpt(const Excerpt& excerpt);
  void begin_gap(uint32_t number);
  void pass_on(uint64_t until_ticks);

  std::function<void(const Entry&)> take_;
  std::vector<Cpu> cpus_;
  uint64_t latest_ticks_ = 0;
};

}  // namespace calltape::firmware
