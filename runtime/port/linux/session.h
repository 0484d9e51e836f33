// The memory that `calltape record` shares with traced processes.
//
// All of it is System V shared memory, marked for removal as soon as it is made: a process needs no
// descriptor or path to reach it, nothing is left behind, and the kernel's count of attachments tells when a
// process has gone, by whatever way.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/core/chunk.h"

namespace calltape::runtime {

// Holds "SEGMENT:TOKEN", both in decimal.
inline constexpr const char* kSessionVariable = "CALLTAPE_SESSION";
// Changes with anything in this file or in chunk.h.
inline constexpr uint32_t kSessionVersion = 1;

// One per recording, made by the recorder.
struct Session {
  // These three stay first in every version.
  uint64_t token;  // Random, since segment ids are reused.
  uint32_t version;
  std::atomic<uint32_t> other_versions;  // Processes that could not join for their version.

  uint32_t exact;
  uint32_t backlog_chunks;  // A process waits once this many of its chunks are full.
  // A process attaches and then reads this. The recorder sets kClosing, then counts attachments, then
  // decides.
  enum Door : uint8_t { kOpen = 0, kClosing, kClosed };
  std::atomic<uint32_t> door;
  std::atomic<uint32_t> pools_made;   // Numbers their keys.
  std::atomic<uint32_t> offers_seen;  // Raised each time that the recorder has been through `new_pools`.
  std::atomic<uint32_t> news;         // A futex, raised when there is something for the recorder to do.
  std::atomic<uint32_t> sleeping;     // Whether the recorder waits on `news`.
  std::atomic<uint64_t> lost_for_memory;
  std::atomic<uint32_t> snapshots_asked;  // Raised by each call of calltape_snapshot().
  std::array<std::atomic<uint32_t>, 256> new_pools;  // A segment id plus 1, or 0.
  // Robust, and held by the recorder. The kernel marks its first word if the recorder dies.
  pthread_mutex_t recorder;
};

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

// Chunks of one process, made by that process. The chunks follow as chunk_at(this, index).
struct Pool {
  static constexpr uint32_t kMostChunks = 32768;
  enum Answer : uint8_t { kPending = 0, kAttached };

  uint64_t process;
  uint32_t chunks;
  std::atomic<uint32_t> answer;   // A futex.
  std::atomic<uint32_t> freed;    // A futex, raised when chunks of the process become free. First pool only.
  std::atomic<uint32_t> waiters;  // Threads that wait on `freed`.
  std::atomic<uint64_t> off_since;  // As Switches::off_since. First pool only.
  alignas(64) std::array<std::atomic<ChunkState>, kMostChunks> states;
};
static_assert(sizeof(Pool) <= kChunkBytes);

}  // namespace calltape::runtime
