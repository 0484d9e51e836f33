// The options that all commands which read tapes share.
#pragma once

#include <string>

#include "tools/cli/command.h"
#include "tools/views/view_options.h"

namespace calltape {

void declare_tapes(Command& command, ViewOptions& options);
// --json, --color and --full-names.
void declare_style(Command& command, ViewOptions& options);
// Call it after all other options. It puts a word on patterns before `examples`.
void declare_filters(Command& command, ViewOptions& options, const std::string& examples);

}  // namespace calltape
