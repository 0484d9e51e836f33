// The flags that load the plugin and link the runtime. For `parts` and a target's `folder`, see parts.h.
#pragma once

#include <filesystem>

#include "instrument/selection.h"
#include "tools/driver/command_line.h"
#include "tools/driver/compiler.h"
#include "tools/driver/words.h"

namespace calltape::driver {

// For compiling, and for linking too, since GCC's LTO inserts the hooks then. Throws if there is no plugin
// for the compiler, naming those that are there. The plugin gets the rules of a file one by one, so that
// ccache sees a change.
Words plugin_flags(const std::filesystem::path& parts, const Compiler& compiler,
                   const instrument::Selection& selection);

// Make <calltape/calltape.h> available, and turn it on.
Words api_flags(const std::filesystem::path& parts);

// Keeps Clang from warning about those of the flags that a command has no use for, which -Werror makes fatal.
Words allowed_unused(const Compiler& compiler, Words flags);

// The best way to link the runtime for a known job. Nothing if the job is not a final link.
Words runtime_flags(const std::filesystem::path& folder, Job job);

// A way that suits every link, before or after the objects, and that a compile ignores.
Words runtime_flags_for_any_link(const std::filesystem::path& folder);

}  // namespace calltape::driver
