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
  uint64_t ring_bytes = 0;  // How far a thread may run ahead of the recorder; 0 for the default.
};

// Returns the status to exit with: the program's, 128+N for signal N, or 126 or 127 if it could not be run.
// Throws std::runtime_error if recording cannot start. Later trouble goes to stderr and never stops the
// program.
int record(const RecordOptions& options);

}  // namespace calltape
