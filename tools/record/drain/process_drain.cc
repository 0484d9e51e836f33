#include "tools/record/drain/process_drain.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "runtime/port/linux/system.h"
#include "tools/tape/word_search.h"

namespace calltape {
namespace {

using runtime::Chunk;
using runtime::ChunkState;
using runtime::Word;
using State = ChunkView::State;

// A hole is filled when the signal handler that interrupted its hook returns, and never if that one jumps
// out. With more chunks than this waiting, the oldest is taken to be of the second kind.
constexpr size_t kMostHeldChunks = 256;

}  // namespace

ProcessDrain::ProcessDrain(uint64_t process, Keeper& keeper, const PacketHandler& handler)
    : process_(process), keeper_(keeper), packets_([this, handler](proto::Packet packet) {
        exiting_ |= packet.has_ending();
        if (packet.has_ending()) packet.mutable_ending()->set_ticks(clock_.ticks(packet.ending().ticks()));
        handler(std::move(packet));
      }) {}

void ProcessDrain::add_pool(SharedSegment segment, uint32_t chunks) {
  pools_.push_back({std::move(segment), chunks});
  if (pools_.size() == 1) clock_ = ClockConverter(pools_.front().pool().clock);
  pools_.back().pool().answer = runtime::Pool::kAttached;
  runtime::futex_wake(pools_.back().pool().answer);
}

template <typename Wanted>
std::vector<ProcessDrain::Slot> ProcessDrain::find_slots(Wanted wanted) const {
  std::vector<Slot> slots;
  for (const PoolView& view : pools_) {
    for (uint32_t index = 0; index < view.chunks; ++index) {
      std::atomic<ChunkState>& state = view.pool().states[index];
      if (wanted(state.load(std::memory_order_acquire)))
        slots.push_back({runtime::chunk_at(view.segment.memory(), index), &state});
    }
  }
  return slots;
}

// Packets first, and then events, each by sequence.
template <typename Wanted>
std::vector<ProcessDrain::Slot> ProcessDrain::slots_in_order(Wanted wanted) const {
  // One search may find a chunk and miss the one before it. Two that agree have missed none.
  std::vector<Slot> slots = find_slots(wanted);
  for (size_t before = 0; slots.size() > before; slots = find_slots(wanted)) before = slots.size();
  for (Slot& slot : slots) slot.order = {slot.chunk->header.packet_bytes == 0, slot.chunk->header.sequence};
  std::ranges::sort(slots, {}, &Slot::order);
  return slots;
}

ChunkView ProcessDrain::view_of(const Chunk& chunk, size_t words, State state,
                                std::vector<Word>& storage) const {
  ChunkView view{process_, chunk.header, std::span(chunk.words).first(words), state};
  if (clock_.is_same()) return view;
  view.words = storage = clock_.words(view.words);
  view.header.ticks = clock_.ticks(view.header.ticks);
  view.header.fork_ticks = clock_.ticks(view.header.fork_ticks);
  return view;
}

size_t ProcessDrain::take_events(const Chunk& chunk, size_t words, State state) {
  if (words == 0) return 0;
  has_events_ = true;
  latest_stamp_ = std::max(latest_stamp_, last_stamp(std::span(chunk.words).first(words), 0));
  std::vector<Word> storage;
  ChunkView view = view_of(chunk, words, state, storage);
  view.backlog = backlog_;
  keeper_.add_chunk(view);
  return words;
}

// Returns false if an earlier chunk of packets has yet to be seen.
bool ProcessDrain::take_packets(const Chunk& chunk) {
  if (chunk.header.sequence != next_packet_chunk_) return false;
  ++next_packet_chunk_;
  const runtime::Bytes room = std::as_bytes(std::span(chunk.words));
  packets_.write(room.first(std::min<size_t>(chunk.header.packet_bytes, room.size())));
  return true;
}

void ProcessDrain::release(const Slot& slot, size_t used_bytes) {
  std::memset(slot.chunk->words.data(), 0, std::min(used_bytes, sizeof slot.chunk->words));
  slot.chunk->header = {};
  slot.state->store(ChunkState::kFree, std::memory_order_release);
}

void ProcessDrain::review_held_chunks() {
  std::erase_if(held_, [this](const Slot& slot) {
    if (has_hole(slot.chunk->words)) return false;
    release(slot, take_events(*slot.chunk, Chunk::kWords, State::kFinished) * sizeof(Word));
    return true;
  });
}

bool ProcessDrain::drain() {
  bool took = false;
  const std::vector<Slot> slots = slots_in_order(
      [](ChunkState state) { return state == ChunkState::kFull || state == ChunkState::kLast; });
  backlog_ = slots.size();
  for (const Slot& slot : slots) {
    Chunk& chunk = *slot.chunk;
    if (chunk.header.packet_bytes != 0) {
      if (!take_packets(chunk)) continue;
      release(slot, chunk.header.packet_bytes);
    } else if (*slot.state == ChunkState::kLast) {
      release(slot, take_events(chunk, used_words(chunk), State::kLast) * sizeof(Word));
    } else if (!has_hole(chunk.words)) {
      release(slot, take_events(chunk, Chunk::kWords, State::kFinished) * sizeof(Word));
    } else {
      *slot.state = ChunkState::kHeld;
      held_.push_back(slot);
      take_events(chunk, Chunk::kWords, State::kUnfinished);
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
    if (!runtime::is_written(copy->words[at])) abandoned_holes_.push_back(&chunk.words[at]);
  }
  take_events(*copy, Chunk::kWords, State::kFinished);
  madvise(&chunk, sizeof chunk, MADV_REMOVE);
}

// Active chunks are measured first, so that what came before those words has been handed over by the drain.
LiveProcess ProcessDrain::look() {
  looked_at_.clear();
  std::vector<std::pair<Slot, ChunkView>> active;
  for (const Slot& slot : find_slots([](ChunkState state) { return state == ChunkState::kActive; })) {
    const size_t words = used_words(*slot.chunk);
    std::atomic_thread_fence(std::memory_order_acquire);  // A chunk with a word has its header.
    if (words != 0 && slot.chunk->header.thread != 0)
      active.emplace_back(slot, view_of(*slot.chunk, words, State::kUnfinished, looked_at_.emplace_back()));
  }
  drain();
  LiveProcess live{process_, off_since(), exiting_, {}, {}};
  for (const auto& [slot, view] : active) {
    const runtime::ChunkHeader& header = slot.chunk->header;
    const bool drained = header.thread != view.header.thread || header.sequence != view.header.sequence ||
                         *slot.state == ChunkState::kHeld;
    if (!drained) live.active_chunks.push_back(view);
  }
  for (const Slot& slot : held_)
    live.held_chunks.push_back(
        view_of(*slot.chunk, Chunk::kWords, State::kUnfinished, looked_at_.emplace_back()));
  return live;
}

std::optional<uint64_t> ProcessDrain::silent_since() const {
  const uint64_t off_ticks = pools_.front().pool().off_since & runtime::kTickMask;
  if (latest_stamp_ >= off_ticks) return std::nullopt;
  for (const Slot& slot : find_slots([](ChunkState state) { return state != ChunkState::kFree; })) {
    const Chunk& chunk = *slot.chunk;
    if (chunk.header.packet_bytes == 0 &&
        last_stamp(std::span(chunk.words).first(used_words(chunk)), 0) > off_ticks)
      return std::nullopt;
  }
  return clock_.ticks(off_ticks);
}

bool ProcessDrain::check_if_gone() {
  const uint64_t now = runtime::cpu::ticks();
  if (!pools_.front().segment.is_shared()) return true;
  alive_ticks_ = now;
  return false;
}

void ProcessDrain::finish() {
  drain();
  std::vector<Slot> slots = slots_in_order(
      [](ChunkState state) { return state != ChunkState::kFree && state != ChunkState::kHeld; });
  slots.insert(slots.begin(), held_.begin(), held_.end());
  held_.clear();
  for (const Slot& slot : slots) {
    if (slot.chunk->header.packet_bytes != 0) {
      take_packets(*slot.chunk);
    } else {
      take_events(*slot.chunk, used_words(*slot.chunk), State::kFinished);
    }
  }
  PacketDecoder add([this](proto::Packet packet) { keeper_.add_packet(std::move(packet)); });
  add.switched_off(process_, off_since());
  add.loss(
      static_cast<runtime::LossCause>(proto::Loss::LATE),
      std::ranges::count_if(abandoned_holes_, [](const Word* hole) { return runtime::is_event(*hole); }));
  keeper_.end_process(process_, alive_ticks_);
}

}  // namespace calltape
