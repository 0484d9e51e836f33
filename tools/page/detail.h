// How much each call matters to the timeline.
//
// A picture of a time range needs the calls that were open at evenly spaced instants, one for each pixel.
// With instants at the multiples of a power of two, a coarser picture needs only calls that a finer one has
// too. So a call is rated by the coarsest such grid that it crosses: once for the whole tape, and once
// against the length of the slowest calls nearby.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tools/calls/call_stream.h"

namespace calltape {

// One call, or one stretch of it between two stack switches.
struct Span {
  int64_t opened_ns = 0;
  int64_t end_ns = 0;
  uint64_t ordinal = 0;  // How many spans began on its thread before it.
  uint64_t inside = 0;   // How many began while it was open.
  FunctionId function = kNone;
  uint32_t depth = 0;
  uint32_t values = kNone;
  Call::Start start = Call::Start::kCalled;
  Call::End end = Call::End::kReturned;
  bool estimated = false;
  bool slowest = false;  // Of its function, so far.
  // The ratings: the higher, the more it matters.
  uint8_t overview = 0;
  uint8_t surrounding = 0;  // 0 if no slowest call is near.

  [[nodiscard]] int64_t length_ns() const { return end_ns - opened_ns; }
  // The highest of these tells the coarsest grid that the span crosses.
  [[nodiscard]] uint64_t changed_bits() const { return static_cast<uint64_t>(opened_ns ^ end_ns); }
  [[nodiscard]] bool contains(const Span& other) const {
    return other.ordinal > ordinal && other.ordinal - ordinal <= inside;
  }
};

// Rates the spans of one thread, in the order in which they ended.
class DetailRater {
 public:
  // Rates spans that follow those of earlier calls. The last are rated as if a slowest call of any length
  // were about to end, since one may. `open_calls` is the depth of the thread's stack after them.
  // An overview rating below `least_overview` may be given as 0.
  void rate(std::span<Span> spans, uint32_t open_calls, uint8_t least_overview);

 private:
  // The slowest calls whose surroundings reach the span that is being rated, as a walk in one direction
  // passes them. Walking backwards, times are negated.
  class Nearby {
   public:
    void add(const Span& slowest, int64_t reach_ns);
    void add_neighbours() { distance_ = least_bits_ = 0; }
    // The rating of the next span, which the walk enters at `time_ns`.
    int rate(const Span& span, int64_t time_ns);
    // A span with fewer changed_bits() surely rates 0, and need not be rated.
    [[nodiscard]] uint64_t least_bits() const { return least_bits_; }

   private:
    struct Window {
      int64_t reach_ns = 0;
      uint32_t depth = 0;
    };

    std::array<Window, 64> windows_;  // By the bit width of their slowest call's length.
    uint64_t widths_in_use_ = 0;
    uint64_t least_bits_ = 0;
    uint64_t distance_ = UINT32_MAX;  // In spans, from the last slowest call.
  };

  Nearby earlier_;
  int64_t last_end_ns_ = 0;
};

}  // namespace calltape
