// Gives each thread a ring, and a new chunk when its ring needs one.
//
// Nothing runs when a thread ends, so its destructors of every kind are recorded like any other code. New
// threads notice which older ones have gone.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/core/hooks.h"
#include "runtime/module/thread_port.h"
#include "runtime/port/linux/system.h"

namespace calltape::runtime {

// A fork zeroes it, so the child's first event finds no chunk, even after _Fork or a raw clone.
struct Thread {
  Ring ring;
  Thread* next;
  ChunkHeader header;  // For its next chunk.
  Chunk* current;
  Chunk* oldest;  // The flight recorder's list from here ends with `current`.
  uint32_t chunks;
  uintptr_t parked_position;  // Set aside to bring the next event to the runtime.
  uint32_t generation;        // Of the Switches, at its latest word.
  uint32_t pid;               // 0 if a vfork child made it for its parent, whose tid is then not known.
};

// Serves one thread after another.
struct ThreadSlot {
  Thread thread;
  ThreadSlot* next;
  std::atomic<uint32_t> switching_chunks;
  void* signal_stack;
};

// Page faults in the hooks would look like the program's own time, so chunks get their memory beforehand. Not
// so the first chunk in a program with very many threads, most of which record little.
inline bool should_prefault(const Thread& thread) {
  return thread.header.sequence != 0 || thread.header.thread <= 64;
}

struct LinuxPort : ThreadPort {
  static void put_slowly(Word word, uintptr_t slot);
};

// Stamps the start and end of slow work by the runtime, so that its time goes to the call that caused it.
class Pause {
 public:
  Pause() { Hooks<LinuxPort>::put(stamp_word(cpu::ticks())); }
  ~Pause() { Hooks<LinuxPort>::put(stamp_word(cpu::ticks(), Tag::kPaused)); }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
};

// The calling thread's number in this process, or 0 if it has not recorded.
uint32_t current_thread_number();

// current_tid(), without a system call if the thread has recorded.
uint32_t current_tid_quickly();

// The calling thread is about to change its name, or another's.
void expect_new_thread_name();

// Overrides the name that the system has for the calling thread.
void set_thread_name(std::string_view name);

// The calling thread is about to call clone(), whose child may run beside it on the same thread-local
// storage. From now on each of its events finds its ring by thread id, which is much slower.
void expect_shared_thread_storage();

// The threads not known to have ended. Needs the process's mutex.
Thread* const& first_thread();

// Once recording has ended or Process::writing_tape is set, and this has returned, all chunks stay put.
void wait_for_chunk_switches();

}  // namespace calltape::runtime
