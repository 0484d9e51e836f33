// Shortens a thread's words by naming the runs of them that came before. Programs repeat their sequences of
// calls, and a search by whole words finds those in a fraction of the time that zstd takes.
// proto/calltape.proto gives the format, at Events.run_words.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/core/word.h"

namespace calltape {

// Nothing if that would take more than `most_bytes`.
std::optional<std::string> encode_runs(std::span<const runtime::Word> words, size_t most_bytes);

// Returns false unless the bytes give exactly so many words.
bool decode_runs(std::string_view bytes, std::span<runtime::Word> words);

}  // namespace calltape
