// Finds a running `calltape record`, and asks it for a snapshot.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace calltape {

// `pid` is a process that runs under `calltape record`, or that recorder itself; returns nothing if it is
// neither. Otherwise returns the new tape's path, which is `output` or, without that, the recorder's choice.
// Throws std::runtime_error with a message for the user.
std::optional<std::string> snapshot_recorder(pid_t pid, const std::optional<std::string>& output);

// The processes that `pid` records now. Nothing if it is no recorder.
std::optional<std::vector<pid_t>> processes_recorded_by(pid_t pid);

}  // namespace calltape
