// The recorder's messages, on standard error.
#pragma once

#include <fmt/core.h>

#include <cstdio>

#include "tools/text/safe_text.h"

namespace calltape {

template <typename... Arguments>
void tell_user(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  // Not fmt::print, which throws if stderr is closed or full.
  std::fputs(
      ("calltape: " + printable(fmt::format(format, std::forward<Arguments>(arguments)...)) + "\n").c_str(),
      stderr);
}

}  // namespace calltape
