// One open call on a stack that the reader rebuilds.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/core/word.h"
#include "tools/calls/call_stream.h"
#include "tools/calls/recorded_values.h"
#include "tools/calls/sites.h"

namespace calltape {

// When an event happened, and how far off that may be.
struct Moment {
  int64_t ns;
  int64_t doubt_ns;
};

// Gives the moments of events that are evenly spaced.
class Stepper {
 public:
  static constexpr unsigned kShift = 8;  // Steps are in 1/256 ns.

  Stepper(int64_t start_ns, int64_t step, int64_t doubt_ns)
      : start_ns_(start_ns), step_(step), doubt_ns_(doubt_ns) {}

  [[nodiscard]] Moment now() const { return {start_ns_ + (elapsed_ >> kShift), doubt_ns_}; }
  Moment next() {
    elapsed_ += step_;
    return now();
  }

 private:
  int64_t start_ns_;
  int64_t step_;
  int64_t doubt_ns_;
  int64_t elapsed_ = 0;
};

inline constexpr int64_t kUnboundedDoubt = 100'000'000'000'000'000;  // Three years.

// Frame addresses come in units of 8 bytes and wrap around. Positive if `inner` is deeper in a stack.
constexpr int32_t depth_below(uint32_t outer, uint32_t inner) { return static_cast<int32_t>(outer - inner); }

constexpr int32_t frame_units(int32_t bytes) { return bytes >> runtime::kFrameShift; }
// Frames further apart than this are taken to be on different stacks.
inline constexpr int32_t kLargestStack = frame_units(8 << 20);

// Two calls from one function lie this far apart at most, unless one passes a large struct.
inline constexpr int32_t kMostStackArguments = frame_units(512);

// A function that aligns its stack may report its frame address this much too low.
inline constexpr int32_t kRealignment = frame_units(256);

struct Frame {
  enum class State : uint8_t {
    kRunning,
    kAwaitingTarget,  // An indirect event came, and its target word has not.
    kCallingTarget,   // That named the traced function `target`, which has not been entered.
    kTailCalling,     // A tail event came, and its callee has not been entered.
    kTailRefused,     // Its callee got a frame of its own after all. There may be no exit event.
    kGoingOutside,    // As kOutside, with `callee` yet to be opened as a call of its own.
    kOutside,         // It waits for untraced code.
    kBottom           // No call: lies under every stack.
  };

  Call call;
  int64_t inner_ns = 0;  // Of the calls inside this stretch.
  int64_t begin_doubt_ns = 0;
  State state = State::kRunning;
  bool leaving = false;     // It has made a tail call, so it is gone from the real stack or soon will be.
  bool chained = false;     // It took the place of the frame under it, which ends when it does.
  bool repeat = false;      // Its function is further down in the same chain.
  bool body_begun = false;  // Its first `again` event, which is no new call, has come.
  bool untraced = false;
  bool has_values = false;
  bool called_back = false;  // Its untraced callee has called traced code.

  // The call that it is making, as far as `state` needs it.
  CallSiteId site = kNone;
  FunctionId target = kNone;
  Callee callee;
  int64_t went_outside_ns = 0;

  std::shared_ptr<RecordedValues> values;  // Without `has_values`, only kept for reuse.

  [[nodiscard]] bool is_outside() const { return state == State::kOutside || state == State::kGoingOutside; }
  // Whether it can end without an event of its own.
  [[nodiscard]] bool ends_silently() const { return leaving || untraced; }
  // These go by the untraced function that it calls.
  [[nodiscard]] bool is_throwing() const { return is_outside() && callee.kind == CalleeKind::kThrows; }
  [[nodiscard]] bool is_switching() const { return is_outside() && callee.kind == CalleeKind::kSwitches; }
  [[nodiscard]] bool never_comes_back() const {
    return is_throwing() || (is_outside() && callee.kind == CalleeKind::kJumps);
  }
  [[nodiscard]] bool is_over_by_next_event() const { return callee.kind == CalleeKind::kBrief && !leaving; }
};

// Whether a frame at this address lies deeper in the same stack.
inline bool may_be_callback(const Frame& outside, uint32_t entered) {
  const int32_t depth = depth_below(outside.call.address, entered);
  return depth > 0 && depth < kLargestStack;
}

// How frames end that another frame's event shows to be off the stack, when `top` is the innermost of them.
inline Call::End how_left(const Frame& top) {
  return top.never_comes_back() ? Call::End::kJumped : Call::End::kSuspended;
}

}  // namespace calltape
