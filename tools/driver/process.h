// Running the compiler.
#pragma once

#include <filesystem>
#include <string>

#include "tools/driver/words.h"

namespace calltape::driver {

// The folders of $PATH.
Words program_folders();

// The file that a command of this name would run, without symbolic links. Empty if there is none.
std::filesystem::path find_program(const std::string& name);

// All of the following throw if the command cannot be run. A status is 128+N for signal N.

struct Outcome {
  int status = 0;
  std::string output;  // Both stdout and stderr.
};

// Runs a command in the C locale. Our own stdin may hold the source to compile, so it gets `input`.
Outcome outcome_of(const Words& command, const std::string& input = "/dev/null");

// The same, but with only stderr for its output. Its stdout is ours.
Outcome errors_of(const Words& command, const std::string& input);

// Runs a command with our environment and output, and our stdin unless `input` names a file. Returns its
// status.
int run(const Words& command, const std::string& input = "");

[[noreturn]] void replace_process(const Words& command);

}  // namespace calltape::driver
