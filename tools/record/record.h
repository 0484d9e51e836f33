// `calltape record`: runs a program and drains the rings of all its traced processes into one tape.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace calltape {

struct RecordOptions {
  std::string output = "calltape.tape";
  std::vector<std::string> command;
  bool exact = false;
  uint64_t backlog_bytes = 4 << 20;      // How far a process may run ahead of the recorder.
  uint64_t ring_bytes = 0;               // If not 0, only this much of each thread's newest events is kept.
  std::vector<std::string> slow;         // Rules such as `handle>5ms`.
  uint32_t worst = 10;                   // How many calls to keep for each of those.
  std::vector<std::string> environment;  // NAME=VALUE, for the program.
};

// Returns the status to exit with: the program's, 128+N for signal N, or 126 or 127 if it could not be run.
// Throws std::runtime_error if recording cannot start. Later trouble goes to stderr and never stops the
// program.
int record(const RecordOptions& options);

}  // namespace calltape
