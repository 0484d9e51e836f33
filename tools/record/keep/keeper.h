// Decides which events of a recording reach the tape, and when.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <functional>
#include <future>
#include <span>
#include <vector>

#include "proto/calltape.pb.h"
#include "runtime/core/chunk.h"
#include "tools/record/sample/activity.h"
#include "tools/tape/tape_writer.h"

namespace calltape {

// A chunk in shared memory. Its words last until the process is next drained.
struct ChunkView {
  enum class State : uint8_t {
    kUnfinished,  // It will come again, with more words or with holes filled.
    kFinished,
    kLast  // Finished, and so is its thread.
  };

  uint64_t process;
  runtime::ChunkHeader header;
  std::span<const runtime::Word> words;
  State state;
  size_t backlog = 0;  // How many chunks of its process were waiting when it was found.
};

struct LiveProcess {
  uint64_t id;
  uint64_t off_since;  // When recording was last switched off, or 0.
  bool exiting;        // It has sent its Ending.
  // Each holds the last of the words that its thread had written at Present::ticks.
  std::vector<ChunkView> active_chunks;
  std::vector<ChunkView> held_chunks;
};

// What a recording that goes on has yet to hand over.
struct Present {
  uint64_t ticks;
  std::vector<LiveProcess> processes;
  std::vector<proto::Packet> losses;
  std::vector<proto::Packet> stacks = {};  // Only for a snapshot.

  // The packets with which a tape of this moment ends.
  [[nodiscard]] std::vector<proto::Packet> closing_packets() const;
};

// Writes a whole tape, on any thread, while the recording goes on.
using TapeJob = std::function<void(TapeWriter&)>;

// Runs a function on a thread of its own, which gives way to the program and to the draining of its chunks.
template <typename Function>
std::future<void> in_background(Function function) {
  return std::async(std::launch::async, [function = std::move(function)] {
    std::ignore = nice(10);  // On Linux, of this thread and those that it starts.
    function();
  });
}

class Keeper {
 public:
  virtual ~Keeper() = default;

  // Any packet but Events.
  virtual void add_packet(proto::Packet packet) = 0;
  // A thread's chunks first come in order, and after the packets that name their sites.
  virtual void add_chunk(const ChunkView& chunk) = 0;
  // It comes up to a second after the events of its time.
  virtual void add_activity(SamplingNews news) = 0;
  // All of it has been added. It is known to have run until `alive_ticks`.
  virtual void end_process(uint64_t process, uint64_t alive_ticks) = 0;

  // Whether review() should be called, every few milliseconds.
  [[nodiscard]] virtual bool watches_the_present() const { return false; }
  virtual void review(const Present& /*present*/) {}
  // Called about once a second, and more often at first.
  virtual void checkpoint() = 0;

  // Throws std::system_error if there can be none.
  virtual TapeJob snapshot(const Present& present) = 0;

  // Completes the tape, after the end of all processes. `whole` is false if some in truth still run.
  // May throw std::system_error.
  virtual void finish(bool whole) = 0;
};

}  // namespace calltape
