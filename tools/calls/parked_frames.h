// The frames of a process that a stack switch or a jump left behind, until they go on or their stack is
// reused.
#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "tools/calls/frame.h"

namespace calltape {

class ParkedFrames {
 public:
  explicit ParkedFrames(CallSink& sink) : sink_(sink) {}

  // Takes closed frames of one stack, outermost first. Older frames at their addresses are abandoned, unless
  // one of the two stacks is a local variable of the other.
  void park(std::span<const Frame> frames);

  // The innermost traced frame that is parked at an address, if it is of that function. Otherwise null.
  [[nodiscard]] const Frame* find(uint32_t address, FunctionId function) const;

  // The suspended frame that left by a tail call into untraced code, if its caller's next call may lie here.
  [[nodiscard]] const Frame* find_replaced_by(uint32_t entered) const;

  // The nearest traced frame above an address, or null.
  [[nodiscard]] const Frame* find_above(uint32_t address) const;

  // Of the frames that were parked with this one.
  [[nodiscard]] uint32_t outermost_address(const Frame& frame) const {
    const Run& run = places_.at(key_of(frame)).run->second;
    return run.frames[run.first].call.address;
  }

  // Takes out a frame, those around it, and those inside it that end silently.
  std::vector<Frame> take(const Frame& frame);

  void abandon_before(int64_t ns);
  void abandon_all() { abandon_before(INT64_MAX); }

 private:
  struct Run {
    std::vector<Frame> frames;
    size_t first = 0;  // Those before it have been taken.
  };
  using Runs = std::map<uint64_t, Run>;
  struct Place {
    Runs::iterator run;
    size_t index;

    [[nodiscard]] const Frame& frame() const { return run->second.frames[index]; }
  };
  using Key = std::pair<uint32_t, FunctionId>;  // The first is the address.

  static Key key_of(const Frame& frame) { return {frame.call.address, frame.call.function}; }
  static bool holds_stack_of(const Place& owner, const Place& fiber);
  void make_room_for(const Place& place);

  void forget(Runs::iterator run, size_t from, size_t to);
  void abandon(Runs::iterator run, size_t from);

  CallSink& sink_;
  Runs runs_;  // In the order of parking.
  uint64_t run_count_ = 0;
  absl::btree_map<Key, Place> places_;
};

}  // namespace calltape
