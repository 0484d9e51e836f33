// calltape's own options, which come before the compiler's name.
#pragma once

#include <cstdint>

#include "instrument/selection.h"
#include "tools/driver/linker/tracer.h"
#include "tools/driver/words.h"

namespace calltape::driver {

enum class Subcommand : uint8_t { kCc, kFlags };

struct Options {
  bool help = false;
  bool plugin_only = false;
  instrument::Selection selection;
  std::vector<Tracer>
      tracers;    // From INI files. They are not yet in the selection, which depends on the target.
  Words command;  // The compiler and its arguments. Empty only with `help`.
};

Options parse_options(Subcommand subcommand, const Words& arguments);

}  // namespace calltape::driver
