// Makes a tape of the flight recorder in a live process or a core file.
#pragma once

#include <string>
#include <vector>

#include "tools/live/core_memory.h"
#include "tools/live/process_memory.h"

namespace calltape {

struct SnapshotFacts {
  std::string path;
  std::vector<std::string> warnings;  // Whole sentences.
};

// Both throw std::runtime_error with a message for the user, and then leave `output` as it was.
SnapshotFacts snapshot_flight_recorder(const ProcessMemory& process, const std::string& output);
// `binaries` are where else to look for the traced files that the core lacks.
SnapshotFacts snapshot_flight_recorder(const CoreMemory& core, const std::vector<std::string>& binaries,
                                       const std::string& output);

}  // namespace calltape
