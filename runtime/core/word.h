// The 64-bit words that hooks write. proto/calltape.proto documents them as part of the tape format.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "runtime/core/processor.h"

namespace calltape::runtime {

using Word = uint64_t;

enum class Tag : uint8_t {
  kEvent = 0,
  kStamp = 1,
  kTracedTarget = 2,
  kUntracedTarget = 3,
  kPaused = 4,
  kWaited = 5,
  kValue = 6,
  kNote = 7
};

enum class Note : uint8_t { kBytes = 0, kMark = 1, kCounter = 2, kResumed = 3, kPadding = 4, kWork = 5 };

// What became of a value that was read from memory.
enum class Reading : uint8_t { kWhole = 0, kCut = 1, kNull = 2, kUnreadable = 3 };

inline constexpr unsigned kTagBits = 3;
inline constexpr Word kTagMask = (1U << kTagBits) - 1;
inline constexpr uint64_t kTickMask = ~uint64_t{0} >> kTagBits;
// Frame addresses are multiples of 8, and events hold them in that unit.
inline constexpr unsigned kFrameShift = 3;

// A word is little-endian in its slot, as on a tape. Where it takes two stores, the low half comes last: that
// is never 0, so it tells whether the word is whole.
inline void store_word(uintptr_t slot, Word word) {
  if constexpr (sizeof slot == sizeof word) {
    *reinterpret_cast<volatile Word*>(slot) = little(word);
  } else {
    using Half [[gnu::may_alias]] = volatile uint32_t;
    reinterpret_cast<Half*>(slot)[1] = little(static_cast<uint32_t>(word >> 32));
    reinterpret_cast<Half*>(slot)[0] = little(static_cast<uint32_t>(word));
  }
}

// A signal that never returns can leave a slot with only its high half.
constexpr bool is_written(Word word) { return static_cast<uint32_t>(word) != 0; }

constexpr Tag tag_of(Word word) { return static_cast<Tag>(word & kTagMask); }

constexpr Word event_word(uint32_t site, uint64_t frame) { return frame >> kFrameShift << 32 | site; }
constexpr bool is_event(Word word) { return is_written(word) && tag_of(word) == Tag::kEvent; }
constexpr uint32_t site_of(Word word) { return static_cast<uint32_t>(word); }
constexpr uint32_t frame_of(Word word) { return static_cast<uint32_t>(word >> 32); }

constexpr Word stamp_word(uint64_t ticks, Tag tag = Tag::kStamp) {
  return ticks << kTagBits | static_cast<Word>(tag);
}
constexpr uint64_t ticks_of(Word word) { return word >> kTagBits; }

constexpr Word target_word(Tag tag, uint32_t id) { return Word{id} << 32 | static_cast<Word>(tag); }
constexpr uint32_t target_of(Word word) { return static_cast<uint32_t>(word >> 32); }

// The low half of a value word is its site's id plus the tag.
constexpr Word value_word(uint32_t site, uint32_t data) {
  return Word{data} << 32 | site | static_cast<Word>(Tag::kValue);
}
constexpr uint32_t value_site_of(Word word) { return static_cast<uint32_t>(word & ~kTagMask); }
constexpr uint32_t data_of(Word word) { return static_cast<uint32_t>(word >> 32); }
constexpr uint32_t reading_data(Reading reading, uint32_t bytes) {
  return static_cast<uint32_t>(reading) << 16 | bytes;
}
constexpr Reading reading_of(uint32_t data) { return static_cast<Reading>(data >> 16); }
constexpr uint32_t bytes_read(uint32_t data) { return data & 0xffff; }

inline constexpr unsigned kBytesPerNote = 7;
constexpr Word note_word(Note note, uint64_t payload) {
  return payload << 8 | static_cast<Word>(note) << kTagBits | static_cast<Word>(Tag::kNote);
}
constexpr Note note_of(Word word) { return static_cast<Note>((word & 0xff) >> kTagBits); }
constexpr uint64_t payload_of(Word word) { return word >> 8; }

// Keeps only the work's power of two, so that the words of a loop's charges repeat.
constexpr Word work_note(uint64_t work) { return note_word(Note::kWork, std::bit_width(work | 1) - 1); }
constexpr bool is_work_note(Word word) { return tag_of(word) == Tag::kNote && note_of(word) == Note::kWork; }
constexpr int64_t most_work_of(Word note) { return int64_t{2} << std::min<uint64_t>(payload_of(note), 60); }

// Bits of the payload of Note::kResumed.
inline constexpr uint64_t kSomeFunctionsOff = 1;

}  // namespace calltape::runtime
