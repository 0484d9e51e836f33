// The flight recorder's memory: each thread overwrites its own oldest chunk.
#pragma once

#include "runtime/port/linux/threads.h"

namespace calltape::runtime {

// Takes words as they lie in a chunk.
size_t count_events(std::span<const Word> stored);

// Makes an empty chunk the thread's current one. Returns false if there is no memory for any.
bool advance_flight_ring(Thread& thread);

// The rings of ended threads are kept, up to a limit, in one list. These need the process's mutex.
void keep_ring_of_ended_thread(Thread& thread);
Chunk* const& first_chunk_of_ended_threads();
const uint64_t& events_dropped_with_ended_threads();

}  // namespace calltape::runtime
