// `calltape cc` and `calltape flags`. Each takes the words that follow its name, parses its own options, and
// throws std::runtime_error with a message for the user.
#pragma once

#include <string>
#include <vector>

namespace calltape {

// Replaces this process with the compiler, given the plugin and, if it links, the runtime. Returns the status
// to exit with only after --help, or a link that needs more than one step.
int run_compiler(const std::vector<std::string>& arguments);

// Prints the flags on one line. Returns the status to exit with.
int print_flags(const std::vector<std::string>& arguments);

}  // namespace calltape
