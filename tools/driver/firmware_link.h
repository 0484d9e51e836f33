// The final link of firmware. Its runtime comes as source, since no library could suit every processor and
// ABI.
#pragma once

#include <filesystem>
#include <functional>

#include "tools/driver/compiler.h"

namespace calltape::driver {

// Compiles the runtime with the user's flags for the target, and gives `link` the user's arguments with it
// added. `command` is the compiler, with any launcher. Returns the status of `link`.
int link_firmware(const std::filesystem::path& parts, const Compiler& compiler, const Words& command,
                  const Words& arguments, const std::function<int(const Words&)>& link);

}  // namespace calltape::driver
