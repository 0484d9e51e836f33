// Writes one run of firmware, from a reset on, as one part of a tape.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/firmware/program.h"
#include "tools/firmware/ring_merger.h"
#include "tools/firmware/threads.h"

namespace calltape::firmware {

// The dump does not belong to the ELF file.
struct OtherBuild {};

class RunWriter {
 public:
  // The part's header must have been written last.
  RunWriter(TapeWriter& tape, const Program& program);

  // These two throw OtherBuild.
  void add(Send send);
  // `hz` overrides the firmware's. Returns a time that is later than the run, which begins at `unix_ns`.
  uint64_t finish(std::optional<uint64_t> hz, uint64_t unix_ns, std::vector<std::string>& warnings);

  [[nodiscard]] bool has_ended() const { return ending_.has_value(); }

 private:
  // A task that has been switched to, while the one before it may still be running.
  struct NextTask {
    uint32_t low = 0;
    uint32_t high = 0;
    std::optional<Entry> switch_entry = {};
    uint32_t task_before = 0;
  };
  struct Cpu {
    std::optional<NextTask> next_task;
    std::string data;               // Of its latest kData records.
    std::optional<Entry> indirect;  // Its latest record, if that was such an event.
  };

  void take(Entry entry);
  void await_stack(Entry& entry, Cpu& cpu);
  void take_event(const Entry& entry, Cpu& cpu);
  void take_target(const Entry& event, uint32_t address);
  void take_value(const Entry& entry, std::string_view data);
  void take_note(const Entry& entry, std::string_view data);
  const Program::Site* find_site(const Entry& entry);
  void write_loss(proto::Loss::Cause cause, uint64_t events);

  TapeWriter& tape_;
  const Program& program_;
  uint64_t process_;
  uint64_t packets_before_;
  Threads threads_;
  RingMerger merger_;
  std::vector<Cpu> cpus_;
  absl::flat_hash_map<uint32_t, uint32_t> target_indexes_;
  std::optional<proto::Ending> ending_;
  uint64_t first_ticks_ = UINT64_MAX;
  uint64_t stopped_ticks_ = 0;
  uint64_t events_ = 0;
  uint64_t corrupt_events_ = 0;
  uint32_t hz_ = 0;
  bool last_send_damaged_ = false;
  bool missed_blocks_ = false;
};

}  // namespace calltape::firmware
