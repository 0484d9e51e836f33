// A traced process's side of `calltape record`. See session.h.
#pragma once

#include <string_view>

#include "runtime/core/packet_writer.h"
#include "runtime/port/linux/session.h"

namespace calltape::runtime {

// Takes the value of kSessionVariable. Returns whether a recorder is there to take this process's events.
bool join_session(std::string_view address);
bool session_is_exact();
bool session_wants_crash_stacks();
void count_event_lost_for_memory();

// Where the recorder looks for the time since which recording has been off. Null until the process has begun.
Shared<uint64_t>* shared_off_since();

// Asks the recorder to write what it holds to a new file beside its output, and waits for that.
// Returns whether it was written. Needs an Inside, and no lock.
bool request_snapshot_from_recorder();

// In the child of a fork, lets go of the parent's chunks.
void leave_parents_pools();

// An empty chunk, after waiting for the recorder if it is behind. Null if there is no memory, or if the
// recorder has died, which stops the recording. See should_prefault().
Chunk* take_shared_chunk(bool prefault, bool& waited);
void hand_to_recorder(Chunk* chunk, ChunkState state);

// Sends packets to the recorder, in chunks of their own. Needs the process's mutex.
class RecorderPackets final : public PacketWriter {
 public:
  RecorderPackets() = default;
  ~RecorderPackets() { flush(); }
  RecorderPackets(const RecorderPackets&) = delete;
  RecorderPackets& operator=(const RecorderPackets&) = delete;

 private:
  void write(Bytes bytes) override;
  void flush();

  Chunk* chunk_ = nullptr;
};

}  // namespace calltape::runtime
