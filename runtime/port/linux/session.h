// The memory that `calltape record` shares with traced processes.
//
// All of it is System V shared memory, marked for removal as soon as it is made: a process needs no
// descriptor or path to reach it, nothing is left behind, and the kernel's count of attachments tells when a
// process has gone, by whatever way.
//
// The process may be for another processor than the recorder. So the layout is the same on all, and every
// number is little-endian, also in the header of a chunk.
#pragma once

#include <linux/futex.h>
#include <linux/limits.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/core/chunk.h"
#include "runtime/port/linux/shared_number.h"

namespace calltape::runtime {

// Holds "SEGMENT:TOKEN", both in decimal.
inline constexpr const char* kSessionVariable = "CALLTAPE_SESSION";
// Changes with anything in this file or in chunk.h.
inline constexpr uint32_t kSessionVersion = 2;

// Asks the recorder to write what it holds to a new file, whose name the recorder chooses.
struct SnapshotRequest {
  Shared<uint32_t> asked;     // Raised for each request. One file may answer several.
  Shared<uint32_t> begun;     // What `asked` was when the recorder last started on one.
  Shared<uint32_t> answered;  // A futex: the same, once the fields below are set.
  int32_t error;
  std::array<char, PATH_MAX> path;
};

// Robust. Only the recorder's side locks it.
union alignas(8) SharedMutex {
  pthread_mutex_t mutex;
  Shared<uint32_t> owner;  // The kernel marks this if the owner dies.
  std::array<std::byte, 64> room;
};

// One per recording, made by the recorder.
struct Session {
  static constexpr uint64_t kMagic = 0x657061746c6c6163;  // "calltape"

  // These four stay first in every version.
  uint64_t token;  // Random, since segment ids are reused.
  uint32_t version;
  Shared<uint32_t> other_versions;  // Processes that could not join for their version.
  uint64_t magic;

  uint32_t machine;  // The recorder's. A process for the same has the same clock.
  uint16_t exact;
  uint16_t crash_stacks;
  uint32_t backlog_chunks;  // A process waits once this many of its chunks are full.
  // A process attaches and then reads this. The recorder sets kClosing, then counts attachments, then
  // decides.
  enum Door : uint8_t { kOpen = 0, kClosing, kClosed };
  Shared<uint32_t> door;
  Shared<uint32_t> pools_made;   // Numbers their keys.
  Shared<uint32_t> offers_seen;  // Raised each time that the recorder has been through `new_pools`.
  Shared<uint32_t> news;         // A futex, raised when there is something for the recorder to do.
  Shared<uint32_t> sleeping;     // Whether the recorder must be woken for a full chunk.
  Shared<uint64_t> lost_for_memory;
  std::array<Shared<uint32_t>, 256> new_pools;  // A segment id plus 1, or 0.
  SharedMutex recorder;                         // Held by the recorder.
  SnapshotRequest program_snapshot;             // From calltape_snapshot().
  SnapshotRequest tool_snapshot;  // From `calltape snapshot`, which holds `tool_turn` meanwhile.
  SharedMutex tool_turn;

  [[nodiscard]] bool recorder_lives() const { return (recorder.owner & FUTEX_TID_MASK) != 0; }
};
static_assert(sizeof(Session) == 9440);

// A process can be killed between making a pool and marking it for removal. The key lets the recorder find
// it.
constexpr int32_t pool_key(uint64_t token, uint32_t number) {
  return static_cast<int32_t>((token + number) << 1 | 1);
}

enum class ChunkState : uint8_t {
  kFree = 0,  // All zeros.
  kActive,    // A thread writes it.
  kFull,      // Handed to the recorder. A hook that a signal interrupted may still owe it a word.
  kLast,      // Handed over for good, perhaps before it filled up.
  kHeld       // The recorder keeps it for such a word.
};

// Relates the clock of a process to CLOCK_MONOTONIC. All zeros if it has the recorder's clock.
struct ForeignClock {
  uint64_t ticks;
  uint64_t monotonic_ns;
  uint64_t ticks_per_second;
};

// Chunks of one process, made by that process. The chunks follow as chunk_at(this, index).
struct Pool {
  static constexpr uint32_t kMostChunks = 32768;
  enum Answer : uint8_t { kPending = 0, kAttached };

  uint64_t process;
  uint32_t chunks;
  Shared<uint32_t> answer;     // A futex.
  Shared<uint32_t> freed;      // A futex, raised when chunks of the process become free. First pool only.
  Shared<uint32_t> waiters;    // Threads that wait on `freed`.
  Shared<uint64_t> off_since;  // As Switches::off_since. First pool only.
  ForeignClock clock;
  alignas(64) std::array<std::atomic<ChunkState>, kMostChunks> states;
};
static_assert(offsetof(Pool, clock) == 32 && sizeof(Pool) <= kChunkBytes);

inline ChunkHeader shared_form(ChunkHeader header) {
  const auto convert = [](auto&... fields) { ((fields = little(fields)), ...); };
  convert(header.thread, header.tid, header.sequence, header.ticks, header.lost_before, header.parent_process,
          header.fork_ticks, header.parent_thread);
  return header;
}

}  // namespace calltape::runtime
