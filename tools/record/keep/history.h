// What the recorder holds in memory for `--ring` and `--slow`, and the tapes that it makes of that.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "runtime/core/packet_writer.h"
#include "tools/record/keep/activity_history.h"
#include "tools/record/keep/keeper.h"
#include "tools/record/keep/thread_history.h"

namespace calltape {

// Lasts for as long as it runs or any of its threads is referred to.
struct HeldProcess {
  uint64_t id = 0;
  uint32_t pid = 0;
  uint64_t serial = 0;  // Its place in the order of arrival.
  std::vector<proto::Packet> packets;
  std::vector<proto::Target> targets;
  size_t named_targets = 0;
};

struct HeldThread {
  std::shared_ptr<HeldProcess> process;
  ThreadHistory history;
  bool ended = false;
};
using ThreadPointer = std::shared_ptr<HeldThread>;

// Excerpts may overlap, and come in any order.
using Selection = std::map<ThreadPointer, std::vector<Excerpt>>;

class History {
 public:
  // Of the threads and processes that have ended, only the latest are held: about `ended_bytes` of them.
  History(proto::Process::Keeping keeping, const runtime::ClockReading& start, uint64_t ended_bytes)
      : keeping_(keeping), start_(start), most_ended_bytes_(ended_bytes) {}

  void add_packet(proto::Packet packet);

  void add_activity(SamplingNews news) { activity_.add(std::move(news)); }

  struct Added {
    ThreadPointer thread;
    PiecePointer piece;  // Null if the chunk had no new words.
  };
  // The caller trims the thread's history, and ends the thread after its last chunk.
  Added add_chunk(const ChunkView& chunk);
  void end_thread(const ThreadPointer& thread);
  void end_process(uint64_t process);

  // Names targets while their files are likely to be there still. Drops the activity of times whose events
  // are neither held nor in `kept`.
  void checkpoint(const Selection& kept);

  // The living and the ended threads of one process, or of all if that is 0.
  [[nodiscard]] std::vector<ThreadPointer> threads(uint64_t process) const;
  void select_newest(uint64_t bytes, Selection& selection) const;

  // A tape of the selection, which counts all other events as lost.
  [[nodiscard]] TapeJob tape(const Selection& selection, std::vector<proto::Packet> closing_packets) const;

 private:
  struct UnfinishedChunk {
    ThreadPointer thread;
    size_t words = 0;
    uint64_t events = 0;
  };
  struct RunningProcess {
    std::shared_ptr<HeldProcess> held;
    std::map<uint32_t, ThreadPointer> threads;
    std::map<std::pair<uint32_t, uint64_t>, UnfinishedChunk> unfinished;  // By thread and sequence.
  };
  struct Ended {
    ThreadPointer thread;  // Null in the entry of a process.
    std::shared_ptr<HeldProcess> process;
    uint64_t bytes;
  };

  RunningProcess& running(uint64_t process);
  void add_ended(Ended ended);
  [[nodiscard]] EventTimes times_held() const;

  proto::Process::Keeping keeping_;
  runtime::ClockReading start_;
  uint64_t most_ended_bytes_;
  // All that were ever sent, since the child of a fork may need one after its parent has gone.
  std::map<uint64_t, std::shared_ptr<const proto::Packet>> images_;
  std::map<uint64_t, RunningProcess> running_;
  std::deque<Ended> ended_;
  std::shared_ptr<HeldProcess> first_process_;  // In every tape, since it is most often the program itself.
  std::map<proto::Loss::Cause, uint64_t> losses_;
  ActivityHistory activity_;
  uint64_t ended_bytes_ = 0;
  // Ended threads get this much more room, so that all that live until the program ends are kept.
  uint64_t peak_living_bytes_ = 0;
  uint64_t process_count_ = 0;
  uint64_t events_ = 0;
};

}  // namespace calltape
