#include "tools/record/process_drain.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "runtime/port/linux/system.h"
#include "tools/tape/framing.h"

namespace calltape {
namespace {

using runtime::Chunk;
using runtime::ChunkState;
using runtime::Word;

// Larger packets compress better, but the reader keeps one in memory for each thread.
constexpr uint32_t kChunksPerPacket = 4;

// A hole is filled when the signal handler that interrupted its hook returns, and never if that one jumps
// out. With more chunks than this waiting, the oldest is taken to be of the second kind.
constexpr size_t kMostHeldChunks = 256;

bool has_hole(const Chunk& chunk) {
  // Any written word has a bit set in its low half. In this form the loop is vectorised.
  uint64_t borrows = 0;
  for (const Word word : chunk.words) borrows |= (word & UINT32_MAX) - 1;
  return borrows >> 63 != 0;
}

}  // namespace

void ProcessDrain::add_pool(SharedSegment segment, uint32_t chunks) {
  pools_.push_back({std::move(segment), chunks});
  pools_.back().pool().answer = runtime::Pool::kAttached;
  runtime::futex_wake(pools_.back().pool().answer);
}

template <typename Wanted>
std::vector<ProcessDrain::Slot> ProcessDrain::slots_in_order(Wanted wanted) const {
  std::vector<std::pair<uint64_t, Slot>> found;
  for (const PoolView& view : pools_) {
    for (uint32_t index = 0; index < view.chunks; ++index) {
      std::atomic<ChunkState>& state = view.pool().states[index];
      if (!wanted(state.load(std::memory_order_acquire))) continue;
      Chunk* chunk = runtime::chunk_at(view.segment.memory(), index);
      found.push_back({chunk->header.sequence, {chunk, &state}});
    }
  }
  std::ranges::sort(found, {}, [](const auto& entry) { return entry.first; });
  std::vector<Slot> slots;
  slots.reserve(found.size());
  for (const auto& [sequence, slot] : found) slots.push_back(slot);
  return slots;
}

size_t ProcessDrain::take_events(const Chunk& chunk, size_t words) {
  if (words == 0) return 0;
  const runtime::ChunkHeader header = chunk.header;
  EventBatch& batch = batches_[header.thread];
  if (batch.chunks != 0 && batch.header.sequence + batch.chunks != header.sequence) {
    output_.add_events(std::exchange(batch, {}));
  }
  if (batch.chunks++ == 0) {
    batch.process = process_;
    batch.header = header;
    if (words == Chunk::kWords) batch.words.reserve(kChunksPerPacket * Chunk::kWords);
  }
  batch.header.thread_name = header.thread_name;
  batch.words.insert(batch.words.end(), chunk.words.begin(), chunk.words.begin() + words);
  if (batch.chunks == kChunksPerPacket || words != Chunk::kWords) {
    output_.add_events(std::move(batch));
    batches_.erase(header.thread);
  }
  return words;
}

// Returns false if an earlier chunk of packets has yet to be seen.
bool ProcessDrain::take_packets(const Chunk& chunk) {
  if (chunk.header.sequence != next_packet_chunk_) return false;
  ++next_packet_chunk_;
  packet_bytes_.append(reinterpret_cast<const char*>(chunk.words.data()),
                       std::min<size_t>(chunk.header.packet_bytes, sizeof chunk.words));
  std::string_view rest = packet_bytes_;
  for (auto size = framed_size(rest); size && *size <= rest.size(); size = framed_size(rest)) {
    if (proto::Packet packet; unframe(rest.substr(0, *size), packet)) output_.add_packet(std::move(packet));
    rest.remove_prefix(*size);
  }
  packet_bytes_.erase(0, packet_bytes_.size() - rest.size());
  return true;
}

void ProcessDrain::release(const Slot& slot, size_t used_bytes) {
  std::memset(slot.chunk->words.data(), 0, std::min(used_bytes, sizeof slot.chunk->words));
  slot.chunk->header = {};
  slot.state->store(ChunkState::kFree, std::memory_order_release);
}

void ProcessDrain::review_held_chunks() {
  std::erase_if(held_, [this](const Slot& slot) {
    if (has_hole(*slot.chunk)) return false;
    release(slot, take_events(*slot.chunk, Chunk::kWords) * sizeof(Word));
    return true;
  });
}

bool ProcessDrain::drain() {
  bool took = false;
  for (const Slot& slot : slots_in_order(
           [](ChunkState state) { return state == ChunkState::kFull || state == ChunkState::kLast; })) {
    Chunk& chunk = *slot.chunk;
    if (chunk.header.packet_bytes != 0) {
      if (!take_packets(chunk)) continue;
      release(slot, chunk.header.packet_bytes);
    } else if (*slot.state == ChunkState::kLast) {
      release(slot, take_events(chunk, used_words(chunk)) * sizeof(Word));
    } else if (!has_hole(chunk)) {
      release(slot, take_events(chunk, Chunk::kWords) * sizeof(Word));
    } else {
      *slot.state = ChunkState::kHeld;
      held_.push_back(slot);
    }
    took = true;
  }
  if (held_.size() > kMostHeldChunks) {
    review_held_chunks();
    for (; held_.size() > kMostHeldChunks / 2; held_.pop_front()) abandon_holes(*held_.front().chunk);
  }
  if (took) {
    runtime::Pool& first = pools_.front().pool();
    ++first.freed;
    if (first.waiters != 0) runtime::futex_wake(first.freed);
  }
  return took;
}

// The chunk is never used again, so a hook that does return harms nothing. Its word then counts as lost.
void ProcessDrain::abandon_holes(Chunk& chunk) {
  const auto copy = std::make_unique<Chunk>(chunk);
  for (size_t at = 0; at < Chunk::kWords; ++at) {
    if (copy->words[at] == 0) abandoned_holes_.push_back(&chunk.words[at]);
  }
  take_events(*copy, Chunk::kWords);
  madvise(&chunk, sizeof chunk, MADV_REMOVE);
}

void ProcessDrain::flush() {
  review_held_chunks();
  for (auto& [thread, batch] : std::exchange(batches_, {})) output_.add_events(std::move(batch));
}

void ProcessDrain::finish() {
  drain();
  std::vector<Slot> slots = slots_in_order(
      [](ChunkState state) { return state != ChunkState::kFree && state != ChunkState::kHeld; });
  slots.insert(slots.end(), held_.begin(), held_.end());
  held_.clear();
  for (const Slot& slot : slots) {
    if (slot.chunk->header.packet_bytes != 0) {
      take_packets(*slot.chunk);
    } else {
      take_events(*slot.chunk, used_words(*slot.chunk));
    }
  }
  flush();
  output_.add_loss(proto::Loss::LATE, std::ranges::count_if(abandoned_holes_, [](const Word* hole) {
                     return runtime::is_event(*hole);
                   }));
}

}  // namespace calltape
