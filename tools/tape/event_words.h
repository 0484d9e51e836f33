// The words of an Events packet, to and from their compressed form.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "proto/calltape.pb.h"
#include "runtime/core/word.h"

namespace calltape {

// Overwrites `words`. The packet's `ticks` must be set.
void pack_words(std::span<runtime::Word> words, proto::Events& events);

// Nothing if the packet claims more words than any writer puts in one, or makes no sense.
std::optional<size_t> word_count(const proto::Events& events);

// Fills `words`, of which there must be word_count(). Returns false if the packet is corrupt.
bool unpack_words(const proto::Events& events, std::span<runtime::Word> words);

}  // namespace calltape
