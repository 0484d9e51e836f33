// Strings from a traced program are arbitrary bytes. These functions make them text.
#pragma once

#include <string>
#include <string_view>

namespace calltape {

// Writes each byte that is not part of valid UTF-8 as `\xNN`.
std::string valid_utf8(std::string_view bytes);

// Does the same to control characters, and to characters that break or reorder a line.
std::string printable(std::string_view bytes);

// True if neither function would change the string.
bool is_plain_ascii(std::string_view bytes);

}  // namespace calltape
