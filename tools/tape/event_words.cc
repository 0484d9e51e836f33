#include "tools/tape/event_words.h"

#include <algorithm>
#include <utility>

#include "tools/tape/compression.h"
#include "tools/tape/word_runs.h"
#include "tools/tape/word_search.h"
#include "tools/tape/word_vectors.h"

namespace calltape {
namespace {

using runtime::Word;

constexpr uint64_t kMostWords = 1 << 17;

// Returns the other words, which have moved together.
CALLTAPE_VECTORISED std::span<const Word> take_stamps_out(std::span<Word> words, proto::Events& events) {
  constexpr size_t kStride = 8;
  constexpr auto kStamp = static_cast<Word>(runtime::Tag::kStamp);
  uint64_t ticks = events.ticks();
  size_t kept = 0;
  size_t kept_at_stamp = 0;
  for (size_t at = 0; at < words.size();) {
    for (; at + kStride <= words.size(); at += kStride, kept += kStride) {
      FourWords first;
      FourWords second;
      load(first, &words[at]);
      load(second, &words[at + 4]);
      const FourWords borrows =
          (((first & runtime::kTagMask) ^ kStamp) - 1) | (((second & runtime::kTagMask) ^ kStamp) - 1);
      if (union_of(borrows) >> 63 != 0) break;
      store(&words[kept], first);
      store(&words[kept + 4], second);
    }
    for (const size_t end = std::min(at + kStride, words.size()); at < end; ++at) {
      const Word word = words[at];
      if (is_stamp(word)) {
        events.add_stamp_gaps(kept - std::exchange(kept_at_stamp, kept));
        events.add_stamp_steps(static_cast<int64_t>(runtime::ticks_of(word) - ticks));
        ticks = runtime::ticks_of(word);
      } else {
        words[kept++] = word;
      }
    }
  }
  return words.first(kept);
}

}  // namespace

void pack_words(std::span<Word> words, proto::Events& events) {
  const std::span<const Word> kept = take_stamps_out(words, events);
  if (kept.empty()) return;
  // Beyond half a byte a word, zstd is worth its time. It also finds what repeats inside words, as among
  // values.
  if (std::optional<std::string> runs = encode_runs(kept, kept.size() / 2)) {
    events.set_run_words(kept.size());
    events.set_words(std::move(*runs));
  } else {
    events.set_raw_size(kept.size_bytes());
    events.set_words(compress(std::as_bytes(kept)));
  }
}

std::optional<size_t> word_count(const proto::Events& events) {
  const uint64_t bytes = events.run_words() != 0 ? events.run_words() * sizeof(Word)
                                                 : expanded_size(events.words(), events.raw_size());
  const uint64_t count = bytes / sizeof(Word) + events.stamp_gaps_size();
  const bool sound = bytes % sizeof(Word) == 0 && events.stamp_gaps_size() == events.stamp_steps_size();
  return sound && count <= kMostWords ? std::optional(count) : std::nullopt;
}

bool unpack_words(const proto::Events& events, std::span<Word> words) {
  // The other words start at the far end, and move down as the stamps go in between.
  std::span<Word> rest = words.subspan(events.stamp_gaps_size());
  const bool intact = events.run_words() != 0
                          ? decode_runs(events.words(), rest)
                          : expand(events.words(), events.raw_size(), std::as_writable_bytes(rest));
  if (!intact) return false;
  uint64_t ticks = events.ticks();
  auto end = words.begin();
  for (int stamp = 0; stamp < events.stamp_gaps_size(); ++stamp) {
    const uint32_t gap = events.stamp_gaps(stamp);
    if (gap > rest.size()) return false;
    end = std::ranges::copy(rest.first(gap), end).out;
    rest = rest.subspan(gap);
    ticks += events.stamp_steps(stamp);
    *end++ = runtime::stamp_word(ticks);
  }
  return true;
}

}  // namespace calltape
