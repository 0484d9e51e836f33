// Where a slow call spent the time that a typical one does not.
#pragma once

#include <vector>

#include "tools/analysis/call_profile.h"

namespace calltape {

struct Cause {
  enum class Kind : uint8_t {
    kNew,           // No typical call made this one.
    kMoreFrequent,  // The number of calls grew by more than the time of each.
    kSlower,        // It did not, and nothing inside them stands out.
    kOwnCode,       // The time is in none of the function's callees.
    kCallee,        // There is no typical call to compare with.
    kRecorder,
    kSuspended,
    kMissing,    // The tape lacks this part of the call.
    kPreempted,  // `inside` leads to where most of it fell, here and below.
    kInterrupted,
    kRuntime  // Its own work.
  };

  Kind kind = Kind::kOwnCode;
  std::vector<FunctionId> path = {};    // From the slow call's callee down; empty for that call itself.
  std::vector<FunctionId> inside = {};  // Goes on from there, for as long as one callee has most of the time.
  MeasuredTime time = {};
  MeasuredTime typical_time = {};
  uint64_t calls = 0;
  double typical_calls = 0;
  int64_t blocked_ns = 0;  // Part of `time`.

  [[nodiscard]] MeasuredTime extra() const {
    const int64_t ns = time.ns - typical_time.ns;
    return {ns, time.estimated || (typical_time.estimated && typical_time.ns > ns / 10)};
  }
};

struct Explanation {
  MeasuredTime typical;       // The mean duration of the typical calls.
  std::vector<Cause> causes;  // The few largest, largest first. No time is in two of them.
};

// `typical` may hold no calls.
Explanation find_causes(const CallProfile& slow, const CallProfile& typical);

}  // namespace calltape
