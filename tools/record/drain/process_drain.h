// Empties the shared chunks of one traced process.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "runtime/port/linux/session.h"
#include "tools/record/drain/clock_converter.h"
#include "tools/record/drain/shared_segment.h"
#include "tools/record/keep/keeper.h"
#include "tools/record/output/packets.h"

namespace calltape {

class ProcessDrain {
 public:
  // The packets that the process sends go to `handler`, and all else to `keeper`.
  ProcessDrain(uint64_t process, Keeper& keeper, const PacketHandler& handler);
  ProcessDrain(const ProcessDrain&) = delete;
  ProcessDrain& operator=(const ProcessDrain&) = delete;

  // Tells the process that it may use the pool.
  void add_pool(SharedSegment segment, uint32_t chunks);

  // Takes the chunks that were handed over. Returns whether there were any.
  bool drain();

  // Takes the chunks whose holes have been filled since.
  void review_held_chunks();

  // Drains, and shows what is left.
  LiveProcess look();

  // Whether the process has exited, been killed or started another program.
  bool check_if_gone();

  // Takes all that is left, also from chunks that threads were still writing.
  void finish();

  [[nodiscard]] uint64_t id() const { return process_; }
  [[nodiscard]] bool was_switched_off() const {
    return (pools_.front().pool().off_since & runtime::kTickMask) != 0;
  }
  // Since when recording has been off, if no event has come since.
  [[nodiscard]] std::optional<uint64_t> silent_since() const;
  [[nodiscard]] bool has_events() const { return has_events_; }

 private:
  struct PoolView {
    SharedSegment segment;
    uint32_t chunks;  // Kept here, since a stray write of the program could change it there.
    [[nodiscard]] runtime::Pool& pool() const { return *static_cast<runtime::Pool*>(segment.memory()); }
  };
  struct Slot {
    runtime::Chunk* chunk;
    std::atomic<runtime::ChunkState>* state;
    std::pair<bool, uint64_t> order = {};  // A copy, for the same reason.
  };

  template <typename Wanted>
  [[nodiscard]] std::vector<Slot> find_slots(Wanted wanted) const;
  template <typename Wanted>
  [[nodiscard]] std::vector<Slot> slots_in_order(Wanted wanted) const;
  [[nodiscard]] uint64_t off_since() const { return clock_.ticks(pools_.front().pool().off_since); }
  // The words are in `storage` if their stamps had to be converted.
  [[nodiscard]] ChunkView view_of(const runtime::Chunk& chunk, size_t words, ChunkView::State state,
                                  std::vector<runtime::Word>& storage) const;
  // Returns how many words it took.
  size_t take_events(const runtime::Chunk& chunk, size_t words, ChunkView::State state);
  bool take_packets(const runtime::Chunk& chunk);
  void release(const Slot& slot, size_t used_bytes);
  void abandon_holes(runtime::Chunk& chunk);

  uint64_t process_;
  Keeper& keeper_;
  PacketDecoder packets_;
  std::vector<PoolView> pools_;
  std::deque<Slot> held_;
  ClockConverter clock_;
  std::deque<std::vector<runtime::Word>> looked_at_;  // Storage for the views of the latest look().
  std::vector<const runtime::Word*> abandoned_holes_;
  size_t backlog_ = 0;  // How many chunks the latest drain() found.
  uint64_t next_packet_chunk_ = 0;
  uint64_t alive_ticks_ = 0;
  uint64_t latest_stamp_ = 0;  // Of the chunks that were taken.
  bool exiting_ = false;
  bool has_events_ = false;
};

}  // namespace calltape
