#include "runtime/port/linux/flight_rings.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "runtime/port/linux/process.h"

namespace calltape::runtime {
namespace {

// Addresses are scarce, and each chunk takes twice its size of them.
constexpr bool kFewAddresses = sizeof(void*) < sizeof(uint64_t);
constexpr size_t kMostAreaChunks = kFewAddresses ? 64 : 1024;
// Of the rings of ended threads. A chunk counts as at least this much, to bound the address space as well.
constexpr size_t kMostEndedBytes = 64 << 20;
constexpr size_t kLeastChunkCost = kFewAddresses ? kChunkBytes : 8 << 10;

struct Chunks {
  void* area;
  size_t area_chunks;
  size_t area_used;
  Chunk* spare;
  Chunk* first_ended;
  Chunk* last_ended;
  size_t ended_bytes;
  uint64_t dropped_events;
};
CALLTAPE_PER_PROCESS Chunks chunks{};

Chunk* new_chunk() {
  const Locked locked(process.mutex);
  if (chunks.spare != nullptr) return std::exchange(chunks.spare, std::exchange(chunks.spare->next, nullptr));
  if (chunks.area_used == chunks.area_chunks) {
    size_t count = std::clamp<size_t>(2 * chunks.area_chunks, 16, kMostAreaChunks);
    void* area = nullptr;
    while (count != 0 && (area = map_memory(area_bytes(count), AfterFork::kZeroed, area_bytes(1))) == nullptr)
      count /= 2;
    if (area == nullptr) return nullptr;
    chunks.area = area;
    chunks.area_chunks = count;
    chunks.area_used = 0;
  }
  return chunk_at(chunks.area, chunks.area_used++);
}

struct Contents {
  uint32_t events;  // A hole counts as one.
  bool has_hole;
};

// One pass, over the halves of words as they lie. Any written word has a bit set in its low half.
[[gnu::always_inline]] inline Contents count_and_clear(Chunk& chunk) {
  using Halves [[gnu::vector_size(32), gnu::may_alias]] = uint32_t;
  constexpr size_t kLanes = sizeof(Halves) / sizeof(uint32_t);
  Halves events{};
  Halves least = ~Halves{};
  auto* halves = reinterpret_cast<Halves*>(chunk.words.data());
#pragma GCC unroll 4
  for (size_t index = 0; index < sizeof chunk.words / sizeof(Halves); ++index) {
    const Halves some = halves[index];
    halves[index] = Halves{};
    events -= reinterpret_cast<Halves>((some & little(uint32_t{kTagMask})) == 0);
    least = some < least ? some : least;
  }
  Contents contents{};
  for (size_t low = 0; low < kLanes; low += 2) {
    contents.events += events[low];
    contents.has_hole |= least[low] == 0;
  }
  return contents;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] Contents count_and_clear_with_avx2(Chunk& chunk) { return count_and_clear(chunk); }

Contents clear(Chunk& chunk) {
  enum Answer : uint8_t { kUnknown, kNo, kYes };
  static std::atomic<Answer> avx2 = kUnknown;
  if (avx2 == kUnknown) avx2 = cpu::has_avx2() ? kYes : kNo;
  return avx2 == kYes ? count_and_clear_with_avx2(chunk) : count_and_clear(chunk);
}
#else
Contents clear(Chunk& chunk) { return count_and_clear(chunk); }
#endif

// Leaves it all zeros, also in a program that has locked its memory. An emulator may only pretend to.
void give_back_pages(Chunk* chunk) {
  if (sys(SYS_madvise, chunk, kChunkBytes, MADV_DONTNEED) != 0 || emulated_pid != 0)
    cpu::fill_bytes(chunk, 0, kChunkBytes);
}

// Takes the thread's oldest chunk, which is full. Returns null if it cannot be used again.
Chunk* recycle_oldest(Thread& thread) {
  Chunk* chunk = std::exchange(thread.oldest, thread.oldest->next);
  --thread.chunks;
  const Contents contents = clear(*chunk);
  if (thread.oldest == nullptr) thread.current = nullptr;
  ChunkHeader& successor = thread.oldest != nullptr ? thread.oldest->header : thread.header;
  successor.lost_before += chunk->header.lost_before + contents.events;
  chunk->next = nullptr;
  if (!contents.has_hole) return chunk;
  // A hook that a signal interrupted owns the hole, and may yet fill it. So the hole
  // counts as a lost event, and its address is never used again.
  give_back_pages(chunk);
  return nullptr;
}

size_t cost_of(const Chunk& chunk) {
  return std::max({kLeastChunkCost, page_bytes(), used_words(chunk) * sizeof(Word)});
}

void drop_oldest_ended_chunk() {
  Chunk* chunk = std::exchange(chunks.first_ended, chunks.first_ended->next);
  chunks.ended_bytes -= cost_of(*chunk);
  chunks.dropped_events +=
      chunk->header.lost_before + count_events({chunk->words.data(), used_words(*chunk)});
  give_back_pages(chunk);
  chunk->next = std::exchange(chunks.spare, chunk);
}

}  // namespace

size_t count_events(std::span<const Word> stored) {
  return std::ranges::count_if(stored, is_event, little<Word>);
}

bool advance_flight_ring(Thread& thread) {
  Chunk* chunk = thread.chunks >= settings().ring_chunks ? recycle_oldest(thread) : nullptr;
  if (chunk == nullptr) {
    chunk = new_chunk();
    if (chunk != nullptr && should_prefault(thread))
      sys(SYS_madvise, chunk, kChunkBytes, MADV_POPULATE_WRITE);
  }
  while (chunk == nullptr && thread.oldest != nullptr) chunk = recycle_oldest(thread);
  if (chunk == nullptr) return false;
  (thread.current != nullptr ? thread.current->next : thread.oldest) = chunk;
  thread.current = chunk;
  ++thread.chunks;
  return true;
}

void keep_ring_of_ended_thread(Thread& thread) {
  chunks.dropped_events += thread.header.lost_before;
  if (thread.oldest == nullptr) return;
  for (const Chunk* chunk = thread.oldest; chunk != nullptr; chunk = chunk->next)
    chunks.ended_bytes += cost_of(*chunk);
  (chunks.first_ended != nullptr ? chunks.last_ended->next : chunks.first_ended) = thread.oldest;
  chunks.last_ended = thread.current;
  const uint64_t limit =
      std::max<uint64_t>(kMostEndedBytes, uint64_t{settings().ring_chunks} * kChunkBytes * 4);
  while (chunks.ended_bytes > limit) drop_oldest_ended_chunk();
}

Chunk* const& first_chunk_of_ended_threads() { return chunks.first_ended; }

const uint64_t& events_dropped_with_ended_threads() { return chunks.dropped_events; }

}  // namespace calltape::runtime
