// Where the plugin and the runtime for a compiler are. `parts` is the folder that holds those for this
// machine, and a folder named by its triple for each other target.
#pragma once

#include <filesystem>

#include "tools/driver/compiler.h"

namespace calltape::driver {

// The folder of the runtime for the compiler's target, and of a GCC's plugin. Throws if there is none.
std::filesystem::path target_folder(const std::filesystem::path& parts, const Compiler& compiler);

// Throws if there is none, naming the compilers that have one.
std::filesystem::path find_plugin(const std::filesystem::path& parts, const Compiler& compiler);

}  // namespace calltape::driver
