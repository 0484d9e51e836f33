// Copies the rings of a flight recorder out of another program, whose threads may be overwriting them.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/port/linux/anchor.h"
#include "tools/live/memory.h"
#include "tools/record/output/tape_output.h"

namespace calltape {

struct RingCopy {
  // One for each chunk, without their process. A thread's chunks follow each other with no gap.
  std::vector<EventBatch> chunks;
  uint64_t dropped_events = 0;  // Of threads of which there is nothing.
  uint32_t missed_threads = 0;  // Their rings made no sense, or were overwritten at each attempt.
  bool loss_is_estimated = false;
  bool lists_are_whole = true;
};

// `live` says that the memory changes, so that a second attempt may succeed.
RingCopy copy_rings(const Memory& memory, const runtime::Anchor& anchor, bool live);

}  // namespace calltape
