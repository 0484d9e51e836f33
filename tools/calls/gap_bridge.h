// Carries a slow call, and the calls around it, across a gap that `record --slow` left in its middle.
//
// They are suspended at the gap, and resumed if the events after it show the same frame.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/calls/stack_builder.h"

namespace calltape {

class GapBridge {
 public:
  // A call of this name is known to have been open between these times.
  struct Span {
    NameId name;
    int64_t begin_ns;
    int64_t end_ns;
  };

  GapBridge(std::vector<Span> spans, StackContext& context, StackBuilder& stack);

  // Takes the calls that outlast a gap off the stack, if there are any.
  void begin_gap(int64_t from_ns, int64_t to_ns);

  // Takes the frames that were open at the end of a gap, outermost first. Returns those that it did not open.
  std::span<const Frame> end_gap(std::span<const Frame> earlier, int64_t now_ns);

  void abandon();

 private:
  StackContext& context_;
  StackBuilder& stack_;
  std::vector<Span> coming_;  // Latest first.
  std::vector<Span> begun_;
  std::vector<Frame> carried_;
  int64_t carried_until_ns_ = 0;
};

}  // namespace calltape
