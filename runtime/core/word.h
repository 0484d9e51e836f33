// The 64-bit words that hooks write. proto/calltape.proto documents them as part of the tape format.
#pragma once

#include <cstdint>

namespace calltape::runtime {

using Word = uint64_t;

enum class Tag : uint8_t {
  kEvent = 0,
  kStamp = 1,
  kTracedTarget = 2,
  kUntracedTarget = 3,
  kPaused = 4,
  kWaited = 5
};

inline constexpr unsigned kTagBits = 3;
inline constexpr Word kTagMask = (1U << kTagBits) - 1;
inline constexpr uint64_t kTickMask = ~uint64_t{0} >> kTagBits;
// Frame addresses are multiples of 8, and events hold them in that unit.
inline constexpr unsigned kFrameShift = 3;

constexpr Tag tag_of(Word word) { return static_cast<Tag>(word & kTagMask); }

constexpr Word event_word(uint32_t site, uintptr_t frame) { return Word{frame >> kFrameShift} << 32 | site; }
constexpr bool is_event(Word word) { return word != 0 && tag_of(word) == Tag::kEvent; }
constexpr uint32_t site_of(Word word) { return static_cast<uint32_t>(word); }
constexpr uint32_t frame_of(Word word) { return static_cast<uint32_t>(word >> 32); }

constexpr Word stamp_word(uint64_t ticks, Tag tag = Tag::kStamp) {
  return ticks << kTagBits | static_cast<Word>(tag);
}
constexpr uint64_t ticks_of(Word word) { return word >> kTagBits; }

constexpr Word target_word(Tag tag, uint32_t id) { return Word{id} << 32 | static_cast<Word>(tag); }
constexpr uint32_t target_of(Word word) { return static_cast<uint32_t>(word >> 32); }

}  // namespace calltape::runtime
