// The samples and context switches that `--ring` and `--slow` hold: those from the times of the events held.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "tools/record/sample/activity.h"

namespace calltape {

// The times that some events cover.
class EventTimes {
 public:
  void add(uint32_t pid, uint32_t tid, TickSpan span);
  // A thread that has events, even if none of them are covered.
  void add(uint32_t pid, uint32_t tid) { spans_[{pid, tid}]; }
  // After all have been added.
  void finish();

  [[nodiscard]] uint64_t earliest() const;
  [[nodiscard]] bool has(uint32_t pid, uint32_t tid) const { return spans_.contains({pid, tid}); }
  // In order and apart. A thread that was not added gets the times of its whole process.
  [[nodiscard]] std::span<const TickSpan> of(uint32_t pid, uint32_t tid) const;

 private:
  std::map<std::pair<uint32_t, uint32_t>, std::vector<TickSpan>> spans_;  // Tid 0 is the process.
};

class ActivityHistory {
 public:
  void add(SamplingNews news);
  [[nodiscard]] bool empty() const { return held_.empty(); }

  // Drops what lies outside both. Beyond `most_bytes` the oldest goes too, first of what is only `wanted`.
  void trim(const EventTimes& wanted, const EventTimes& precious, uint64_t most_bytes);

  // The function may run on any thread.
  [[nodiscard]] std::function<void(const PacketHandler&)> select(EventTimes times) const;

 private:
  struct Held {
    std::shared_ptr<const ThreadActivity> activity;
    TickSpan valid;  // It ends where the thread's next stretch begins.
    uint64_t bytes;

    [[nodiscard]] bool lies_in(const EventTimes& times) const;
  };

  std::deque<Held> held_;              // Oldest first.
  std::map<uint32_t, size_t> latest_;  // By tid: the index of a stretch that has no successor yet.
  std::vector<std::shared_ptr<const std::vector<proto::SampledCode>>> code_;
  std::optional<proto::Sampling> totals_;
  uint64_t dropped_until_ = 0;  // The end of the latest that was wanted and had to go.
};

}  // namespace calltape
