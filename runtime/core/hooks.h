// The portable hooks: what each hook does to a thread's ring. The assembly hooks are tested against these.
//
// A signal handler that records may interrupt any instruction. That is safe because a slot is reserved in one
// indivisible step, and because the other fields only decide when to read the clock.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/core/chunk.h"
#include "runtime/core/layout.h"
#include "runtime/core/word.h"

namespace calltape::runtime {

// The state that hooks keep for one thread. All zeros is a ring without a chunk.
struct Ring {
  uintptr_t position;   // Of the next slot.
  uint32_t stamp_mask;  // An event is stamped if its slot's address has none of these bits.
  uint32_t pace;        // What a stamp resets stamp_mask to.
  int64_t budget;       // Work that may still be charged before the clock is read.
  uint32_t gate;  // kChunkBytes, or 0 to bring the thread's next word to the runtime. Others may write 0.
};
static_assert(static_cast<int>(Tag::kValue) == CALLTAPE_VALUE_TAG);
static_assert(work_note(1) == CALLTAPE_WORK_NOTE);
#ifdef __LP64__  // Only such processors have assembly hooks.
static_assert(offsetof(Ring, position) == CALLTAPE_RING_POSITION);
static_assert(offsetof(Ring, stamp_mask) == CALLTAPE_RING_STAMP_MASK);
static_assert(offsetof(Ring, pace) == CALLTAPE_RING_PACE);
static_assert(offsetof(Ring, budget) == CALLTAPE_RING_BUDGET);
static_assert(offsetof(Ring, gate) == CALLTAPE_RING_GATE);
#endif

inline constexpr uint32_t kWordsPerStamp = 128;
inline constexpr uint32_t kPaced = (kWordsPerStamp - 1) * sizeof(Word);
inline constexpr uint32_t kExact = 0;

// A Port has these static functions:
//   Ring& ring()                   the calling thread's
//   uint64_t ticks()
//   uintptr_t reserve(Ring&)       advances the position by a word, indivisibly, and returns the old one
//   void put_slowly(Word, slot)    called when the reserved slot is outside any chunk, or the gate is closed
//   void went_out(Word stamp)      is told the stamp of each out event
template <typename Port>
class Hooks {
 public:
  static void event(Word word) {
    const uintptr_t slot = put(word);
    if ((slot & Port::ring().stamp_mask) == 0) stamp();
  }

  // Never stamps, so that the stamp which is due goes to the next event.
  static void value(Word word) {
    if ((put(word) & Port::ring().stamp_mask) == 0) Port::ring().stamp_mask = kExact;
  }

  static void stamped(Word word) {
    put(word);
    stamp();
  }

  static void out(Word word) {
    put(word);
    stamp_and_spend();
  }

  // Returns whether the target is untraced, so that a back event must follow.
  static bool indirect(Word word, Word target) {
    put(word);
    const uintptr_t slot = put(target);
    const bool untraced = tag_of(target) == Tag::kUntracedTarget;
    if (untraced) {
      stamp_and_spend();
    } else if ((slot & Port::ring().stamp_mask) <= sizeof(Word)) {  // Either slot may have been due.
      stamp();
    }
    return untraced;
  }

  // For the return of a callee that may have left by a tail call into untraced code.
  static void back_if_due(Word word, bool untraced) {
    if (untraced || Port::ring().budget < 0) stamped(word);
  }

  static void charge(Word word, uint64_t work) {
    Ring& ring = Port::ring();
    ring.budget -= static_cast<int64_t>(work);
    if (ring.budget >= 0) return;
    put(work_note(work));
    stamped(word);
  }

  // The bytes that the next value word or note will claim.
  static void put_bytes(std::span<const std::byte> bytes) {
    for (size_t start = 0; start < bytes.size(); start += kBytesPerNote) {
      uint64_t payload = 0;
      for (size_t at = std::min(start + kBytesPerNote, bytes.size()); at-- > start;)
        payload = payload << 8 | static_cast<uint8_t>(bytes[at]);
      value(note_word(Note::kBytes, payload));
    }
  }

  // Leaves the pace alone, since untraced code may be the caller.
  static void note(Note kind, std::span<const std::byte> bytes) {
    put_bytes(bytes);
    put(note_word(kind, bytes.size()));
    put(stamp_word(Port::ticks()));
  }

  // Returns the slot's address.
  static uintptr_t put(Word word) {
    const uintptr_t slot = Port::reserve(Port::ring());
    if ((slot & __atomic_load_n(&Port::ring().gate, __ATOMIC_RELAXED)) != 0) {
      store_word(slot, word);
    } else {
      Port::put_slowly(word, slot);
    }
    return slot;
  }

 private:
  static void stamp() {
    put(stamp_word(Port::ticks()));
    Ring& ring = Port::ring();
    ring.stamp_mask = ring.pace;
    ring.budget = CALLTAPE_BUDGET;
  }

  // Any time may pass in untraced code, so whatever comes next reads the clock.
  static void stamp_and_spend() {
    const Word word = stamp_word(Port::ticks());
    put(word);
    Port::went_out(word);
    Ring& ring = Port::ring();
    ring.stamp_mask = kExact;
    ring.budget = -1;
  }
};

}  // namespace calltape::runtime
