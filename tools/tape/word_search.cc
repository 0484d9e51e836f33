#include "tools/tape/word_search.h"

#include <algorithm>

#include "tools/tape/word_vectors.h"

namespace calltape {

using runtime::Word;

uint64_t last_stamp(std::span<const Word> words, uint64_t otherwise) {
  const auto stamp = std::find_if(words.rbegin(), words.rend(), is_stamp);
  return stamp != words.rend() ? runtime::ticks_of(*stamp) : otherwise;
}

// In this form these loops are vectorised. Any written word has a bit set in its low half.
CALLTAPE_VECTORISED uint64_t count_events(std::span<const Word> words) {
  uint32_t events = 0;
  for (const Word word : words) {
    const auto low = static_cast<uint32_t>(word);
    events +=
        static_cast<uint32_t>((low & uint32_t{runtime::kTagMask}) == 0) & static_cast<uint32_t>(low != 0);
  }
  return events;
}

CALLTAPE_VECTORISED bool has_hole(std::span<const Word> words) {
  uint64_t borrows = 0;
#pragma GCC unroll 4
  for (const Word word : words) borrows |= (word & UINT32_MAX) - 1;
  return borrows >> 63 != 0;
}

}  // namespace calltape
