// Empties the shared chunks of one traced process.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime/port/linux/session.h"
#include "tools/record/shared_segment.h"
#include "tools/record/tape_output.h"

namespace calltape {

class ProcessDrain {
 public:
  ProcessDrain(uint64_t process, TapeOutput& output) : process_(process), output_(output) {}

  // Tells the process that it may use the pool.
  void add_pool(SharedSegment segment, uint32_t chunks);

  // Takes the chunks that were handed over. Returns whether there were any.
  bool drain();

  // Passes on the events that wait for more to fill their packet.
  void flush();

  // Whether the process has exited, been killed or started another program.
  [[nodiscard]] bool is_gone() const { return !pools_.front().segment.is_shared(); }

  // Takes all that is left, also from chunks that threads were still writing.
  void finish();

 private:
  struct PoolView {
    SharedSegment segment;
    uint32_t chunks;  // Kept here, since a stray write of the program could change it there.
    [[nodiscard]] runtime::Pool& pool() const { return *static_cast<runtime::Pool*>(segment.memory()); }
  };
  struct Slot {
    runtime::Chunk* chunk;
    std::atomic<runtime::ChunkState>* state;
  };

  template <typename Wanted>
  [[nodiscard]] std::vector<Slot> slots_in_order(Wanted wanted) const;
  // Returns how many words it took.
  size_t take_events(const runtime::Chunk& chunk, size_t words);
  bool take_packets(const runtime::Chunk& chunk);
  void release(const Slot& slot, size_t used_bytes);
  void review_held_chunks();
  void abandon_holes(runtime::Chunk& chunk);

  uint64_t process_;
  TapeOutput& output_;
  std::vector<PoolView> pools_;
  std::map<uint32_t, EventBatch> batches_;  // By thread.
  std::deque<Slot> held_;
  std::vector<const runtime::Word*> abandoned_holes_;
  uint64_t next_packet_chunk_ = 0;
  std::string packet_bytes_;
};

}  // namespace calltape
