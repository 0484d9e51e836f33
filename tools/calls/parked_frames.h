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

  // Takes closed frames of one stack, outermost first. Older frames at their addresses are abandoned.
  void park(std::span<const Frame> frames);

  // The innermost traced frame that is parked at an address, or null.
  [[nodiscard]] const Frame* find(uint32_t address) const;

  // The suspended frame that left by a tail call into untraced code, if its caller's next call may lie here.
  [[nodiscard]] const Frame* find_replaced_by(uint32_t entered) const;

  // The nearest traced frame above an address, or null.
  [[nodiscard]] const Frame* find_above(uint32_t address) const;

  // Of the frames that were parked with the one at this address.
  [[nodiscard]] uint32_t outermost_address(uint32_t address) const {
    const Run& run = places_.at(address).run->second;
    return run.frames[run.first].call.address;
  }

  // Takes out the frame at an address, those around it, and those inside it that end silently.
  std::vector<Frame> take(uint32_t address);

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
  };

  void forget(Runs::iterator run, size_t from, size_t to);
  void abandon(Runs::iterator run, size_t from);

  CallSink& sink_;
  Runs runs_;  // In the order of parking.
  uint64_t run_count_ = 0;
  absl::btree_map<uint32_t, Place> places_;
};

}  // namespace calltape
