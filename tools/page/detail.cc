#include "tools/page/detail.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace calltape {
namespace {

// The rating of a span as long as the slowest call beside it. Each halving of the grid rates one less, so the
// finest picture of a slowest call has about 2^(kSameLength - 1) instants.
constexpr int kSameLength = 7;
// The rating of the span next to a slowest call, however short or far away in time. Each doubling of the
// number of spans between them rates one less.
constexpr int kNextSpan = 9;
constexpr uint64_t kMostNeighbours = 32;
// Keeps the overview's ratings positive at any depth.
constexpr int kOverviewBase = 32;

// Clock readings of a damaged tape may be anything, so arithmetic on them wraps around.
int64_t wrapping_sum(int64_t a, uint64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
uint64_t between(int64_t from_ns, int64_t to_ns) {
  return static_cast<uint64_t>(to_ns) - static_cast<uint64_t>(from_ns);
}
int width_of(uint64_t number) { return 63 - std::countl_zero(number << 1U | 1U); }

// A span crosses the multiples of 2^(level - 1), and those of no higher power.
int grid_level(const Span& span) { return width_of(static_cast<uint64_t>(span.opened_ns ^ span.end_ns)); }

// Deep recursion would use up any budget, so spans count for less the further they lie below `reference`.
int depth_penalty(uint32_t depth, uint32_t reference) {
  constexpr uint32_t kFreeLevels = 48;
  return depth < reference + kFreeLevels ? 0 : 2 * width_of((depth - reference) / kFreeLevels);
}

// The outermost calls count for more, so that they are the last to go where there are very many threads.
uint8_t overview_rating(const Span& span) {
  const int bonus = static_cast<int>(span.depth == 0) + static_cast<int>(span.depth < 4);
  return std::max(kOverviewBase + grid_level(span) + bonus - depth_penalty(span.depth, 0), 0);
}

int rating_beside(const Span& span, int slowest_width, uint32_t slowest_depth) {
  return std::min(grid_level(span) - slowest_width, 0) + kSameLength -
         depth_penalty(span.depth, slowest_depth);
}

}  // namespace

void DetailRater::Nearby::add(const Span& slowest, int64_t reach_ns) {
  const int width = width_of(between(slowest.opened_ns, slowest.end_ns));
  const uint64_t bit = uint64_t{1} << width;
  if ((widths_in_use_ & bit) == 0 || reach_ns > windows_[width].reach_ns) {
    windows_[width] = {reach_ns, slowest.depth};
  }
  widths_in_use_ |= bit;
  add_neighbours();
}

inline int DetailRater::Nearby::rate(const Span& span, int64_t time_ns) {
  const int as_neighbour = ++distance_ <= kMostNeighbours ? kNextSpan - width_of(distance_ - 1) : 0;
  // The shortest of them asks for the most detail.
  for (; widths_in_use_ != 0; widths_in_use_ &= widths_in_use_ - 1) {
    const int width = std::countr_zero(widths_in_use_);
    const Window& window = windows_[width];
    if (time_ns <= window.reach_ns) return std::max(as_neighbour, rating_beside(span, width, window.depth));
  }
  return as_neighbour;
}

// The surroundings of a slowest call reach as far to either side as it is long.
void DetailRater::rate(std::span<Span> spans, uint32_t open_calls) {
  if (spans.empty()) return;
  const int64_t now_ns = spans.back().end_ns;
  uint32_t least_depth = open_calls;
  Nearby later;
  later.add_neighbours();
  for (Span& span : spans | std::views::reverse) {
    least_depth = std::min(least_depth, span.depth);
    const int as_recent = rating_beside(span, width_of(between(span.end_ns, now_ns)), least_depth);
    span.surrounding = std::max(later.rate(span, ~span.end_ns), as_recent);
    span.overview = overview_rating(span);
    if (span.slowest) [[unlikely]] {
      later.add(span, wrapping_sum(~span.opened_ns, between(span.opened_ns, span.end_ns)));
    }
  }
  for (Span& span : spans) {
    span.surrounding = std::max<int>(span.surrounding, earlier_.rate(span, last_end_ns_));
    last_end_ns_ = span.end_ns;
    if (span.slowest) [[unlikely]] {
      earlier_.add(span, wrapping_sum(span.end_ns, between(span.opened_ns, span.end_ns)));
    }
  }
}

}  // namespace calltape
