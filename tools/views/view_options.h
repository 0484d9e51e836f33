// What all views of tapes can be asked for.
#pragma once

#include <string>
#include <vector>

#include "tools/filter/selection.h"
#include "tools/views/terminal.h"

namespace calltape {

struct ViewOptions {
  std::vector<std::string> tapes;  // None stands for the one that `record` writes by default.
  FilterOptions filters;
  bool library_calls = false;
  bool full_names = false;
  bool json = false;
  ColorMode color = ColorMode::kAuto;
};

}  // namespace calltape
