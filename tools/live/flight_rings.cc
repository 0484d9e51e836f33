// A thread moves `oldest` before it clears a chunk, and then adds what it cleared to the `lost_before` of the
// next. So a copy is good if its chunk is still no older than `oldest` afterwards. Chunks are copied newest
// first, towards the thread, until the two meet.
#include "tools/live/flight_rings.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <thread>

#include "tools/record/keep/thread_history.h"
#include "tools/tape/word_search.h"

namespace calltape {
namespace {

using runtime::Chunk;
using runtime::ChunkHeader;
using runtime::Thread;

// Enough for a thread that was preempted in the middle of a switch to get its turn again.
constexpr int kAttempts = 200;
constexpr auto kPause = std::chrono::milliseconds(1);

// The start of a Chunk.
struct Link {
  ChunkHeader header;
  const Chunk* next;
};
static_assert(offsetof(Link, next) == offsetof(Chunk, next));

bool same_chunk(const ChunkHeader& one, const ChunkHeader& other) {
  return one.thread == other.thread && one.sequence == other.sequence;
}

// What a chunk adds to `lost_before` when it is overwritten. That takes holes for events.
uint64_t loss_of(const EventBatch& chunk) {
  return count_events(chunk.words) + std::ranges::count(chunk.words, 0) + Chunk::kWords - chunk.words.size();
}

class RingCopier {
 public:
  RingCopier(const Memory& memory, const runtime::Anchor& anchor, bool live)
      : memory_(memory), anchor_(anchor), attempts_(live ? kAttempts : 1) {}

  // A thread that ends meanwhile moves from the first list to the second.
  RingCopy run() && {
    copy_living_threads();
    copy_ended_threads();
    return std::move(result_);
  }

 private:
  struct Place {
    const Chunk* chunk;
    ChunkHeader header;
  };
  enum class Outcome : uint8_t { kDone, kTryAgain };

  [[nodiscard]] std::optional<Link> link_of(const Chunk* chunk) const {
    const auto address = reinterpret_cast<uintptr_t>(chunk);
    if (address % runtime::area_bytes(1) != runtime::kChunkBytes) return std::nullopt;
    return memory_.read(reinterpret_cast<const Link*>(chunk));
  }

  // Nothing if the chunk has become another. A copy can overtake the thread, which leaves holes where there
  // are none; so words are taken only as far as an earlier copy had them.
  std::optional<EventBatch> copy(const Place& place, bool may_grow) {
    if (!memory_.read(place.chunk, *buffer_)) return std::nullopt;
    const size_t words = may_grow ? runtime::used_words(*buffer_) : Chunk::kWords;
    if (may_grow && !memory_.read_bytes(reinterpret_cast<uintptr_t>(place.chunk) + Chunk::kHeaderBytes,
                                        std::as_writable_bytes(std::span(buffer_->words).first(words)))) {
      return std::nullopt;
    }
    const std::optional<Link> after = link_of(place.chunk);
    if (!after || !same_chunk(after->header, place.header)) return std::nullopt;
    return EventBatch{0, after->header, 1, {buffer_->words.begin(), buffer_->words.begin() + words}};
  }

  // The header of a thread's oldest chunk at some moment since the call.
  [[nodiscard]] std::optional<ChunkHeader> oldest_of(const Thread* remote, uint32_t number) const {
    const std::optional<Chunk*> oldest = memory_.read(&remote->oldest);
    const std::optional<Link> link = oldest ? link_of(*oldest) : std::nullopt;
    const std::optional<Link> again = link ? link_of(*oldest) : std::nullopt;
    if (!again || !same_chunk(link->header, again->header) ||
        link->header.lost_before != again->header.lost_before || link->header.thread != number) {
      return std::nullopt;
    }
    return link->header;
  }

  // Sequence numbers must rise, so there is no cycle.
  [[nodiscard]] std::vector<Place> list_chunks(const Thread& thread) const {
    std::vector<Place> places;
    const Chunk* chunk = thread.oldest;
    for (std::optional<Link> link; (link = link_of(chunk)); chunk = link->next) {
      const ChunkHeader& header = link->header;
      if (header.thread != thread.header.thread || header.sequence >= thread.header.sequence ||
          (!places.empty() && header.sequence != places.back().header.sequence + 1)) {
        break;
      }
      places.push_back({chunk, header});
    }
    return places;
  }

  Outcome copy_thread(const Thread* remote, bool last_attempt) {
    const std::optional<Thread> thread = memory_.read(remote);
    if (!thread) return Outcome::kTryAgain;
    const uint32_t number = thread->header.thread;
    if (thread->oldest == nullptr || thread->header.sequence == 0) return Outcome::kDone;
    const std::vector<Place> places = list_chunks(*thread);
    if (places.empty() || places.back().header.sequence + 1 != thread->header.sequence)
      return Outcome::kTryAgain;

    std::vector<EventBatch> chunks;  // Newest first.
    for (const Place& place : places | std::views::reverse) {
      std::optional<EventBatch> chunk = copy(place, chunks.empty());
      const std::optional<ChunkHeader> oldest = oldest_of(remote, number);
      if (!chunk || !oldest || oldest->sequence > place.header.sequence) break;
      chunks.push_back(std::move(*chunk));
    }
    if (chunks.empty()) return Outcome::kTryAgain;
    std::ranges::reverse(chunks);
    if (!count_loss(remote, chunks)) {
      if (!last_attempt) return Outcome::kTryAgain;
      chunks.front().header.lost_before = chunks.front().header.sequence * count_events(chunks.front().words);
      result_.loss_is_estimated = true;
    }
    copied_threads_.insert(number);
    std::ranges::move(chunks, back_inserter(result_.chunks));
    return Outcome::kDone;
  }

  // Sets the `lost_before` of each. The count is missing while the thread clears a chunk.
  bool count_loss(const Thread* remote, std::vector<EventBatch>& chunks) const {
    for (EventBatch& chunk : chunks) chunk.header.lost_before = 0;
    ChunkHeader& first = chunks.front().header;
    for (int attempt = 0; first.sequence != 0 && attempt < std::min(attempts_, 16); ++attempt) {
      const std::optional<ChunkHeader> oldest = oldest_of(remote, first.thread);
      if (!oldest || oldest->lost_before == 0) continue;
      const uint64_t passed = oldest->sequence - first.sequence;
      if (passed >= chunks.size()) return false;
      first.lost_before = oldest->lost_before;
      for (const EventBatch& chunk : std::span(chunks).first(passed))
        first.lost_before = back_from(first.lost_before, loss_of(chunk));
      return true;
    }
    return first.sequence == 0;
  }

  // Slots never leave their list. One that is spare still points to the chunks of the thread that it served,
  // which are taken from here as long as all of them are there.
  void copy_living_threads() {
    std::set<const runtime::ThreadSlot*> seen;
    const auto* first_slot = reinterpret_cast<runtime::ThreadSlot* const*>(&anchor_.process->first_slot);
    std::optional<runtime::ThreadSlot*> slot = memory_.read(first_slot);
    for (; slot && *slot != nullptr && seen.insert(*slot).second; slot = memory_.read(&(*slot)->next)) {
      const Thread* remote = &(*slot)->thread;
      for (int left = attempts_ - 1; copy_thread(remote, left == 0) == Outcome::kTryAgain; --left) {
        if (!is_living(remote)) break;
        if (left == 0) {
          ++result_.missed_threads;
          break;
        }
        if (left % 4 == 0) std::this_thread::sleep_for(kPause);
      }
    }
    result_.lists_are_whole &= slot && *slot == nullptr;
  }

  [[nodiscard]] bool is_living(const Thread* wanted) const {
    std::set<const Thread*> seen;
    std::optional<Thread*> thread = memory_.read(anchor_.first_thread);
    while (thread && *thread != nullptr && *thread != wanted && seen.insert(*thread).second)
      thread = memory_.read(&(*thread)->next);
    return !thread || *thread != nullptr;
  }

  // The list grows at its end, and chunks are dropped from its start: cleared, and in time used again.
  void copy_ended_threads() {
    for (int left = attempts_; left != 0; --left) {
      const std::optional<uint64_t> dropped = memory_.read(anchor_.dropped_with_ended_threads);
      std::vector<Place> places;
      std::set<const Chunk*> seen;
      const Chunk* const first = memory_.read(anchor_.first_ended_chunk).value_or(nullptr);
      const Chunk* chunk = first;
      for (std::optional<Link> link;
           (link = link_of(chunk)) && link->header.thread != 0 && seen.insert(chunk).second;
           chunk = link->next) {
        places.push_back({chunk, link->header});
      }
      // If the walk was overtaken, it may have strayed into the ring of a living thread.
      if (chunk != nullptr && left != 1) continue;
      result_.lists_are_whole &= chunk == nullptr;
      result_.dropped_events = dropped.value_or(0);
      copy_ended_chunks(places);
      return;
    }
  }

  // Newest first here too, so that what is dropped meanwhile leaves no gap inside a thread.
  void copy_ended_chunks(const std::vector<Place>& places) {
    std::map<uint32_t, uint64_t> first_sequences;  // By thread.
    for (const Place& place : places | std::views::reverse) {
      const auto later = first_sequences.find(place.header.thread);
      const bool follows = later == first_sequences.end() || later->second == place.header.sequence + 1;
      if (!follows || copied_threads_.contains(place.header.thread)) continue;
      std::optional<EventBatch> chunk = copy(place, true);
      if (!chunk) {
        result_.dropped_events = memory_.read(anchor_.dropped_with_ended_threads).value_or(0);
        result_.loss_is_estimated = true;
        break;
      }
      first_sequences[place.header.thread] = place.header.sequence;
      result_.chunks.push_back(std::move(*chunk));
    }
  }

  const Memory& memory_;
  const runtime::Anchor& anchor_;
  int attempts_;
  std::unique_ptr<Chunk> buffer_ = std::make_unique<Chunk>();
  std::set<uint32_t> copied_threads_;
  RingCopy result_;
};

}  // namespace

RingCopy copy_rings(const Memory& memory, const runtime::Anchor& anchor, bool live) {
  return RingCopier(memory, anchor, live).run();
}

}  // namespace calltape
