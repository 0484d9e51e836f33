// Reads a compiler's command line far enough to know what must be added to it.
#pragma once

#include <cstdint>

#include "tools/driver/words.h"

namespace calltape::driver {

struct Command {
  Words compiler;  // With any launcher before it: `ccache gcc`.
  Words arguments;
};

// ccache and the like, which run the compiler that is named after them.
bool is_launcher(const std::string& word);

// `words` must not be empty.
Command split_command(const Words& words);

enum class Job : uint8_t {
  kQuery,             // No inputs: -v, --version, -print-search-dirs.
  kCompile,           // Anything short of a final link, so also -r and precompiling a header.
  kExecutable,        // A dynamic executable that can export symbols.
  kHidingExecutable,  // One whose link line may hide them.
  kStaticExecutable,
  kSharedObject
};

// Looks into response files, the linker's too.
Job classify(const Words& arguments);

// The arguments that can change what the compiler's target is, such as --target= and -m32, in their order.
Words target_options(const Words& arguments);

// The file that a link writes.
std::string output_path(const Words& arguments);

// Those options of a link that also suit the compiling of a C file of ours to a plain object: for the target
// and the preprocessor, but not for warnings, LTO, other instrumentation or other outputs.
Words options_for_plain_c(const Words& arguments);

}  // namespace calltape::driver
