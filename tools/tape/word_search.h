// Questions about a thread's words that take a pass over them.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/core/word.h"

namespace calltape {

constexpr bool is_stamp(runtime::Word word) { return runtime::tag_of(word) == runtime::Tag::kStamp; }

uint64_t last_stamp(std::span<const runtime::Word> words, uint64_t otherwise);

uint64_t count_events(std::span<const runtime::Word> words);

// Whether any word has yet to be written.
bool has_hole(std::span<const runtime::Word> words);

}  // namespace calltape
