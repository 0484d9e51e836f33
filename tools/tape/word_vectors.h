// For the loops that every recorded word goes through.
#pragma once

#include <cstring>

#include "runtime/core/word.h"

// Compiles a function for wide vector registers too. What it calls must be inlined to benefit.
#define CALLTAPE_VECTORISED [[gnu::target_clones("avx2", "default")]]

namespace calltape {

using FourWords [[gnu::vector_size(4 * sizeof(runtime::Word))]] = runtime::Word;

// A vector cannot be returned from a function that is not compiled for it.
inline void load(FourWords& to, const runtime::Word* from) { std::memcpy(&to, from, sizeof to); }
inline void store(runtime::Word* to, const FourWords& from) { std::memcpy(to, &from, sizeof from); }

inline runtime::Word union_of(const FourWords& words) { return words[0] | words[1] | words[2] | words[3]; }

}  // namespace calltape
