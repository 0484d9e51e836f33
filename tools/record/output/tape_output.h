// Turns what traced processes hand over into the packets of one tape.
#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <optional>
#include <set>
#include <vector>

#include "proto/calltape.pb.h"
#include "runtime/core/packet_writer.h"
#include "tools/tape/tape_writer.h"
#include "tools/tape/worker_pool.h"

namespace calltape {

// Consecutive chunks of one thread.
struct EventBatch {
  // Larger packets compress better, but the reader keeps one in memory for each thread.
  static constexpr uint32_t kMostChunks = 4;

  uint64_t process = 0;
  runtime::ChunkHeader header{};  // Of the first chunk, with the thread's latest name.
  uint32_t chunks = 0;
  std::vector<runtime::Word> words;
};

class TapeOutput {
 public:
  // The writer must have begun.
  explicit TapeOutput(TapeWriter& writer) : writer_(writer) {}

  // Compresses and writes on this thread, which takes the least processor time.
  void write_events(EventBatch batch) { unwritten_events_ += write(std::move(batch)); }
  // The same on other threads. Blocks while they are behind, which in time makes the program
  // wait.
  void add_events(EventBatch batch);
  // Any other packet. Targets get their names here.
  void add_packet(proto::Packet packet);
  // The first one is the tape's time 0.
  void add_clock(const runtime::ClockReading& reading);
  void add_loss(proto::Loss::Cause cause, uint64_t events);

  // Writes the clocks and what has been held back, so that a tape that is cut short after this makes sense.
  void checkpoint();
  void wait_for_events() { collect_jobs(0); }
  // Needs a second clock reading before it. `whole` is false if traced processes still run.
  void finish(bool whole);

  [[nodiscard]] TapeWriter& writer() const { return writer_; }
  [[nodiscard]] uint64_t unwritten_events() const { return unwritten_events_; }

 private:
  // Returns the number of events that it could not write.
  uint64_t write(EventBatch batch) const;
  void collect_jobs(size_t most_pending);
  void write_targets();

  TapeWriter& writer_;
  std::set<uint64_t> images_;
  std::vector<proto::Target> targets_;
  uint64_t unwritten_events_ = 0;
  std::deque<std::future<uint64_t>> jobs_;
  std::optional<WorkerPool<uint64_t>> workers_;  // Started by the first job.
};

}  // namespace calltape
