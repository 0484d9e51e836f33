// Turns the threads' schedules into those of the processors.
#pragma once

#include <functional>
#include <span>

#include "tools/calls/schedule.h"
#include "tools/text/quantities.h"

namespace calltape {

struct ContextSwitch {
  int64_t time_ns = 0;
  uint32_t cpu = 0;
  ThreadId from = kNone;  // kNone stands for anything but the given threads.
  ThreadId to = kNone;
  bool blocks = false;  // `from` could not have gone on.
};

// The switches of each processor come in the order of time.
void for_each_context_switch(const Schedule& schedule, std::span<const ThreadId> threads, TimeRange range,
                             const std::function<void(const ContextSwitch&)>& visit);

}  // namespace calltape
