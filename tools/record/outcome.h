// What `calltape record` tells the user at its end.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/record/pattern_check.h"
#include "tools/record/record.h"
#include "tools/tape/tape_writer.h"

namespace calltape {

struct Outcome {
  bool whole = true;  // No traced process still runs.
  bool has_processes = false;
  bool has_events = false;
  bool has_crashed = false;      // Any process, and its crash handler ran.
  bool program_faulted = false;  // The program itself is traced, and died of a fault.
  bool was_off = false;
  uint64_t lost_samples = 0;
  uint64_t lost_for_memory = 0;  // Events.
  uint32_t other_versions = 0;   // Processes.
  int write_error = 0;
  std::optional<uint64_t> unwritten_events;  // Known only if all were to be kept.
};

void tell_outcome(const Outcome& outcome, const RecordOptions& options, const PatternCheck& patterns,
                  const TapeWriter& writer);

}  // namespace calltape
