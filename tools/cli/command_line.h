// The options and help of all commands but `cc` and `flags`.
#pragma once

#include <string>
#include <vector>

namespace calltape {

// Runs the command that the words after the program's name ask for. Returns the status to exit with.
int run_command_line(std::vector<std::string> words);

}  // namespace calltape
