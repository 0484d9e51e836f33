// What the kernel saw of the program's threads: their samples, and when they had a processor.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "proto/calltape.pb.h"
#include "tools/record/output/packets.h"

namespace calltape {

struct TickSpan {
  uint64_t from = 0;
  uint64_t to = UINT64_MAX;  // Included.
};

// A stretch of one thread's life. Its lists are in order of time.
struct ThreadActivity {
  struct Frame {
    uint32_t code;     // The id of a SampledCode.
    uint32_t address;  // As in an event, or 0. Only traced functions have one.

    bool operator==(const Frame&) const = default;
  };
  struct Sample {
    uint64_t ticks = 0;
    uint32_t periods = 1;
    bool in_hooks = false;
    bool in_kernel = false;
    bool cut = false;
    std::vector<Frame> frames;  // Outermost first.
  };
  struct Change {
    uint64_t ticks;
    proto::Scheduling::Change change;
    uint32_t cpu;
  };

  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t since_ticks = 0;  // When the thread was made or last made an exec.
  std::string name;
  std::optional<Change> before;  // The last of earlier stretches.
  std::vector<Sample> samples;
  std::vector<Change> changes;
  bool is_last = false;
  bool has_events = false;  // A sample has found it in traced code, now or earlier.

  [[nodiscard]] bool empty() const { return samples.empty() && changes.empty(); }
  void drop_after(uint64_t ticks);
  // Begins its changes with the state before, for when earlier stretches were dropped.
  void repeat_state();
  // These are for one that is not empty.
  [[nodiscard]] TickSpan span() const;
  [[nodiscard]] uint64_t bytes() const;
};

// All since the last news.
struct SamplingNews {
  std::vector<proto::SampledCode> code;
  std::vector<ThreadActivity> threads;
  proto::Sampling totals;
};

// These make packets. The first two take only what lies in `spans`, which are in order and apart.
void write_samples(const ThreadActivity& activity, std::span<const TickSpan> spans,
                   const PacketHandler& write);
// Each span begins with the state that the thread was in, and is followed by an unknown one. From
// `next_ticks` on, that is left to the thread's next stretch.
void write_changes(const ThreadActivity& activity, std::span<const TickSpan> spans, uint64_t next_ticks,
                   const PacketHandler& write);
void write_code(const std::vector<proto::SampledCode>& code, const PacketHandler& write);
void write_totals(const proto::Sampling& totals, const PacketHandler& write);

}  // namespace calltape
