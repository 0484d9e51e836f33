// Turns what traced processes hand over into the packets of one tape.
#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/calltape.pb.h"
#include "runtime/core/chunk.h"
#include "tools/tape/tape_writer.h"
#include "tools/tape/worker_pool.h"

namespace calltape {

// Consecutive chunks of one thread.
struct EventBatch {
  uint64_t process = 0;
  runtime::ChunkHeader header{};  // Of the first chunk, with the thread's latest name.
  uint32_t chunks = 0;
  std::vector<runtime::Word> words;
};

class TapeOutput {
 public:
  explicit TapeOutput(TapeWriter& writer);

  // Compresses and writes on other threads. Blocks while they are behind, which in time makes the program
  // wait.
  void add_events(EventBatch batch);
  // Takes a packet that a process encoded.
  void add_packet(proto::Packet packet);
  // Says how the last traced program with this pid ended, if there was one.
  void add_ending(uint32_t pid, int wait_status, uint64_t ticks);
  void add_loss(proto::Loss::Cause cause, uint64_t events);

  // Writes the clocks and what has been held back, so that a tape that is cut short after this makes sense.
  void checkpoint();
  // `whole` is false if traced processes still run.
  void finish(bool whole);

  [[nodiscard]] uint64_t process_count() const { return process_count_; }
  [[nodiscard]] bool has_events() const { return has_events_; }
  [[nodiscard]] uint64_t unwritten_events() const { return unwritten_events_; }

 private:
  void collect_jobs(size_t most_pending);
  void write_targets();

  TapeWriter& writer_;
  std::set<uint64_t> images_;
  std::map<uint32_t, uint64_t> latest_process_by_pid_;
  std::map<std::pair<std::string, uint64_t>, std::vector<proto::Target>> unnamed_targets_;  // By their file.
  uint64_t process_count_ = 0;
  bool has_events_ = false;
  uint64_t unwritten_events_ = 0;
  std::deque<std::future<uint64_t>> jobs_;  // Each gives the number of events that it could not write.
  WorkerPool<uint64_t> workers_{1};
};

}  // namespace calltape
