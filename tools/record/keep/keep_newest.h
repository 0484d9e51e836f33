// `record --ring`: holds the newest events of each thread, and writes them at the end.
#pragma once

#include <algorithm>

#include "tools/record/keep/history.h"
#include "tools/record/keep/keeper.h"

namespace calltape {

// How much is held of the threads and processes that have ended.
constexpr uint64_t ended_bytes_for_ring(uint64_t ring_bytes) {
  return 4 * std::clamp<uint64_t>(ring_bytes, 16 << 20, UINT64_MAX / 4);
}

class KeepNewest final : public Keeper {
 public:
  KeepNewest(uint64_t ring_bytes, const runtime::ClockReading& start, TapeWriter& writer)
      : ring_bytes_(ring_bytes),
        writer_(writer),
        history_(proto::Process::NEWEST, start, ended_bytes_for_ring(ring_bytes)) {}

  void add_packet(proto::Packet packet) override { history_.add_packet(std::move(packet)); }

  void add_chunk(const ChunkView& chunk) override {
    const ThreadPointer thread = history_.add_chunk(chunk).thread;
    thread->history.keep_bytes(ring_bytes_ + ring_bytes_ / 64);  // Pieces take more memory than their words.
    if (chunk.state == ChunkView::State::kLast) history_.end_thread(thread);
  }

  void add_activity(SamplingNews news) override { history_.add_activity(std::move(news)); }
  void end_process(uint64_t process, uint64_t /*alive_ticks*/) override { history_.end_process(process); }
  void checkpoint() override { history_.checkpoint({}); }

  TapeJob snapshot(const Present& present) override {
    for (const LiveProcess& process : present.processes) {
      for (const ChunkView& chunk : process.active_chunks) add_chunk(chunk);
    }
    return tape(present.closing_packets());
  }

  void finish(bool /*whole*/) override { tape({})(writer_); }

 private:
  [[nodiscard]] TapeJob tape(std::vector<proto::Packet> closing_packets) const {
    Selection selection;
    history_.select_newest(ring_bytes_, selection);
    return history_.tape(selection, std::move(closing_packets));
  }

  uint64_t ring_bytes_;
  TapeWriter& writer_;
  History history_;
};

}  // namespace calltape
