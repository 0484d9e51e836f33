// One line of `calltape replay`.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tools/calls/call_stream.h"
#include "tools/calls/measured_time.h"
#include "tools/calls/schedule.h"

namespace calltape {

// What a line holds of the program's data. Lines with details fold only if these are equal.
struct ReplayDetail {
  std::string text;  // A call's values as text, a mark's text, or a counter's name.
  double number = 0;
  CallValues values = {};
};

// What happened, apart from when and how often.
struct ReplayStep {
  enum class Kind : uint8_t {
    kCall,   // The lines beneath it are its callees.
    kBegin,  // A call too large to hold until it ends. Its end and times come in a kEnd at the same depth.
    kEnd,
    kCycle,  // The lines beneath it repeat as a group.
    kWait,
    kGap,
    kPause,
    kMark,
    kCounter
  };

  FunctionId function = kNone;
  FunctionId other_caller = kNone;  // The true caller, where that is not the call around it.
  CallSiteId site = kNone;
  Kind kind = Kind::kCall;
  Call::Start start = Call::Start::kCalled;
  Call::End end = Call::End::kReturned;

  bool operator==(const ReplayStep&) const = default;
  [[nodiscard]] uint64_t hash() const {
    return (function * 0x9e3779b1U + site * 0x85ebca6bU + other_caller * 0xc2b2ae35U) / (1U << 16U) +
           static_cast<uint64_t>(start);
  }

  [[nodiscard]] bool has_start() const { return kind == Kind::kCall || kind == Kind::kBegin; }
  [[nodiscard]] bool has_end() const { return kind == Kind::kCall || kind == Kind::kEnd; }
  [[nodiscard]] bool has_time() const {
    return kind != Kind::kBegin && kind != Kind::kGap && kind != Kind::kMark && kind != Kind::kCounter;
  }
};

struct ReplayLine : ReplayStep {
  // What few lines have is kept apart, since replay's time goes with the size of a line.
  struct Extras {
    OffCpu off_cpu;  // Part of `time`, for calls and cycles.
    uint64_t lost_events = 0;
    std::unique_ptr<const ReplayDetail> detail;
  };

  uint64_t repeats = 1;  // In a row, each time that the line above it runs.

  // The fields below cover all that the line stands for, so also the repeats of the lines above it.
  uint64_t count = 1;
  int64_t begin_ns = 0;  // Of the first; for a kEnd, when the call ended.
  TimeSum time;
  MeasuredTime longest;  // Not set for a cycle.
  int64_t longest_begin_ns = 0;
  std::unique_ptr<Extras> extras;

  [[nodiscard]] const ReplayStep& step() const { return *this; }
  [[nodiscard]] const ReplayDetail* detail() const { return extras ? extras->detail.get() : nullptr; }
  [[nodiscard]] bool has_longest() const { return count > 1 && kind != Kind::kCycle && has_time(); }
};

}  // namespace calltape
