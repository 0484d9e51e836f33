// Running the compiler.
#pragma once

#include <string>

#include "tools/driver/words.h"

namespace calltape::driver {

// What a command writes to stdout and stderr in the C locale, whatever its status. Throws if it cannot be
// run.
std::string output_of(const Words& command);

// Throws if the command cannot be run.
[[noreturn]] void replace_process(const Words& command);

}  // namespace calltape::driver
