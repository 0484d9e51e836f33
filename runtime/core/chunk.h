// A chunk: the unit in which a thread's events are stored, handed over and overwritten.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/core/layout.h"
#include "runtime/core/word.h"

namespace calltape::runtime {

inline constexpr size_t kChunkBytes = CALLTAPE_CHUNK_BYTES;

// Says whose events a chunk holds. The fields are those of Events in proto/calltape.proto.
struct ChunkHeader {
  uint32_t thread;
  uint32_t tid;
  std::array<char, 48> thread_name;
  uint64_t sequence;
  uint64_t ticks;
  uint64_t lost_before;
  uint64_t parent_process;
  uint64_t fork_ticks;
  uint32_t parent_thread;
  uint32_t packet_bytes;  // Not 0 in a chunk that carries encoded packets instead of words.
};

// Lies at an odd multiple of kChunkBytes, so one bit of a position tells whether it is inside a chunk.
// All words are 0 until they are written, and no written word is 0.
struct Chunk {
  static constexpr size_t kHeaderBytes = 128;
  static constexpr size_t kWords = (kChunkBytes - kHeaderBytes) / sizeof(Word);

  ChunkHeader header;
  Chunk* next;  // For the lists of the process that writes it.
  alignas(kHeaderBytes) std::array<Word, kWords> words;
};
static_assert(sizeof(Chunk) == kChunkBytes);

constexpr bool is_inside_chunk(uintptr_t position) { return (position & kChunkBytes) != 0; }

// Chunk `index` of an area that is aligned to twice the chunk size.
inline Chunk* chunk_at(void* area, size_t index) {
  return reinterpret_cast<Chunk*>(static_cast<std::byte*>(area) + (2 * index + 1) * kChunkBytes);
}
constexpr size_t area_bytes(size_t chunks) { return 2 * chunks * kChunkBytes; }

// How many words a chunk holds that its thread may not have filled. Each hook that a signal interrupted can
// leave one hole, so a longer run of zeros is the end, and the pages beyond it need not be touched.
inline size_t used_words(const Chunk& chunk) {
  constexpr size_t kLongestHole = 64;
  size_t used = 0;
  for (size_t at = 0; at < Chunk::kWords && at - used < kLongestHole; ++at) {
    if (chunk.words[at] != 0) used = at + 1;
  }
  return used;
}

}  // namespace calltape::runtime
