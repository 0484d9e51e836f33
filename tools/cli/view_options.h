// The options that all commands which read tapes share.
#pragma once

#include <string>
#include <vector>

#include "tools/analysis/selection.h"
#include "tools/cli/command.h"
#include "tools/cli/output.h"

namespace calltape {

struct ViewOptions {
  std::vector<std::string> tapes;  // None stands for the one that `record` writes by default.
  FilterOptions filters;
  bool library_calls = false;
  bool full_names = false;
  bool json = false;
  ColorMode color = ColorMode::kAuto;
};

void declare_tapes(Command& command, ViewOptions& options);
// --json, --color and --full-names.
void declare_style(Command& command, ViewOptions& options);
// Call it after all other options. It puts a word on patterns before `examples`.
void declare_filters(Command& command, ViewOptions& options, const std::string& examples);

}  // namespace calltape
