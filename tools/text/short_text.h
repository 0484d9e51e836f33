// Bounds the size of text that comes from a tape or a source file.
#pragma once

#include <string>

namespace calltape {

// Cuts valid UTF-8 between two characters, and marks the cut.
inline std::string short_text(std::string text, size_t most_bytes = 400) {
  if (text.size() <= most_bytes) return text;
  while ((static_cast<unsigned char>(text[most_bytes]) & 0xc0U) == 0x80) --most_bytes;
  text.resize(most_bytes);
  return text + "…";
}

}  // namespace calltape
