#include "tools/tape/event_words.h"

#include <algorithm>
#include <utility>

#include "tools/tape/compression.h"

namespace calltape {
namespace {

using runtime::Word;

constexpr uint64_t kMostWords = 1 << 17;

}  // namespace

void pack_words(std::span<Word> words, proto::Events& events) {
  uint64_t ticks = events.ticks();
  auto kept_end = words.begin();
  for (auto from = words.begin(); from != words.end();) {
    const auto stamp = std::find_if(from, words.end(),
                                    [](Word word) { return runtime::tag_of(word) == runtime::Tag::kStamp; });
    const uint64_t stamp_ticks = stamp != words.end() ? runtime::ticks_of(*stamp) : 0;
    kept_end = from == kept_end ? stamp : std::copy(from, stamp, kept_end);
    if (stamp == words.end()) break;
    events.add_stamp_gaps(stamp - from);
    events.add_stamp_steps(static_cast<int64_t>(stamp_ticks - std::exchange(ticks, stamp_ticks)));
    from = stamp + 1;
  }
  const auto kept = std::as_bytes(std::span(words.begin(), kept_end));
  events.set_raw_size(kept.size());
  if (!kept.empty()) events.set_words(compress(kept));
}

std::optional<size_t> word_count(const proto::Events& events) {
  const uint64_t bytes = expanded_size(events.words(), events.raw_size());
  const uint64_t count = bytes / sizeof(Word) + events.stamp_gaps_size();
  const bool sound = bytes % sizeof(Word) == 0 && events.stamp_gaps_size() == events.stamp_steps_size();
  return sound && count <= kMostWords ? std::optional(count) : std::nullopt;
}

bool unpack_words(const proto::Events& events, std::span<Word> words) {
  // The other words start at the far end, and move down as the stamps go in between.
  std::span<Word> rest = words.subspan(events.stamp_gaps_size());
  if (!expand(events.words(), events.raw_size(), std::as_writable_bytes(rest))) return false;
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
