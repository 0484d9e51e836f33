// calltape's own options, which come before the compiler's name.
#pragma once

#include <cstdint>

#include "tools/driver/rules.h"
#include "tools/driver/words.h"

namespace calltape::driver {

enum class Subcommand : uint8_t { kCc, kFlags };

struct Options {
  bool help = false;
  bool plugin_only = false;
  Rules rules;    // In the order given, with rules files expanded in place.
  Words command;  // The compiler and its arguments. Empty only with `help`.
};

Options parse_options(Subcommand subcommand, const Words& arguments);

}  // namespace calltape::driver
