// `calltape record`: runs a program and drains the rings of all its traced processes into one tape.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/port/linux/switch_rules.h"
#include "tools/record/slow/slow_rule.h"

namespace calltape {

// Not round, so that it keeps step with no timer.
inline constexpr uint32_t kUsualSampleRate = 499;

struct RecordOptions {
  std::string output = "calltape.tape";
  std::vector<std::string> command;
  bool exact = false;
  bool crash_stacks = false;
  std::optional<uint64_t> backlog_bytes;  // How far a process may run ahead of the recorder.
  uint64_t ring_bytes = 0;                // If not 0, only this much of each thread's newest events is kept.
  std::vector<SlowRule> slow;
  uint32_t worst = 10;             // How many calls to keep for each of those.
  uint64_t slow_bytes = 64 << 20;  // The most to keep for one call.
  bool off = false;                // The program starts switched off.
  runtime::SwitchRules switches{};
  // In a second of CPU time, or 0. Without one, the rate is kUsualSampleRate while that is cheap.
  std::optional<uint32_t> sample_rate;
};

// The options that reach the program as variables in its environment.
struct SwitchOption {
  runtime::SwitchRules::Kind kind;
  const char* name;
  const char* variable;
  const char* help;
};
inline constexpr auto kSwitchOptions = std::to_array<SwitchOption>({
    {runtime::SwitchRules::Kind::kOnly, "--only", "CALLTAPE_ONLY", "Record only these functions"},
    {runtime::SwitchRules::Kind::kSkip, "--skip", "CALLTAPE_SKIP", "Record all but these"},
    {runtime::SwitchRules::Kind::kStart, "--start-at", "CALLTAPE_START",
     "Wait until such a function is called"},
    {runtime::SwitchRules::Kind::kStop, "--stop-at", "CALLTAPE_STOP", "Stop when such a function is called"},
});

// Returns the status to exit with: the program's, 128+N for signal N, or 126 or 127 if it could not be run.
// Throws std::runtime_error if recording cannot start. Later trouble goes to stderr and never stops the
// program.
int record(const RecordOptions& options);

}  // namespace calltape
