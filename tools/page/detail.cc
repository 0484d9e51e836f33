#include "tools/page/detail.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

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
constexpr int kMostBonus = 2;

// Clock readings of a damaged tape may be anything, so arithmetic on them wraps around.
int64_t wrapping_sum(int64_t a, uint64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
uint64_t between(int64_t from_ns, int64_t to_ns) {
  return static_cast<uint64_t>(to_ns) - static_cast<uint64_t>(from_ns);
}
int width_of(uint64_t number) { return 63 - std::countl_zero(number << 1U | 1U); }

// A span crosses the multiples of 2^(level - 1), and those of no higher power.
int grid_level(const Span& span) { return width_of(span.changed_bits()); }

// Deep recursion would use up any budget, so spans count for less the further they lie below `reference`.
int depth_penalty(uint32_t depth, uint32_t reference) {
  constexpr uint32_t kFreeLevels = 48;
  return depth < reference + kFreeLevels ? 0 : 2 * width_of((depth - reference) / kFreeLevels);
}

// The outermost calls count for more, so that they are the last to go where there are very many threads.
uint8_t overview_rating(const Span& span) {
  const int bonus = span.depth == 0 ? kMostBonus : static_cast<int>(span.depth < 4);
  return std::max(kOverviewBase + grid_level(span) + bonus - depth_penalty(span.depth, 0), 0);
}

int rating_beside(const Span& span, int slowest_width, uint32_t slowest_depth) {
  return std::min(grid_level(span) - slowest_width, 0) + kSameLength -
         depth_penalty(span.depth, slowest_depth);
}

}  // namespace

void DetailRater::Nearby::add(const Span& slowest, int64_t reach_ns) {
  const int width = width_of(slowest.length_ns());
  const uint64_t bit = uint64_t{1} << width;
  if ((widths_in_use_ & bit) == 0 || reach_ns > windows_[width].reach_ns) {
    windows_[width] = {reach_ns, slowest.depth};
  }
  widths_in_use_ |= bit;
  add_neighbours();
}

int DetailRater::Nearby::rate(const Span& span, int64_t time_ns) {
  const int as_neighbour = ++distance_ <= kMostNeighbours ? kNextSpan - width_of(distance_ - 1) : 0;
  // The shortest of them asks for the most detail.
  while (widths_in_use_ != 0 && time_ns > windows_[std::countr_zero(widths_in_use_)].reach_ns) {
    widths_in_use_ &= widths_in_use_ - 1;
  }
  if (widths_in_use_ == 0) {
    least_bits_ = as_neighbour > 0 ? 0 : UINT64_MAX;
    return as_neighbour;
  }
  const int width = std::countr_zero(widths_in_use_);
  least_bits_ = as_neighbour > 0 ? 0 : (uint64_t{1} << width) >> kSameLength;
  return std::max(as_neighbour, rating_beside(span, width, windows_[width].depth));
}

// The surroundings of a slowest call reach as far to either side as it is long. Nearly all spans are too
// short to matter, and each loop first tells so with one comparison.
void DetailRater::rate(std::span<Span> spans, uint32_t open_calls, uint8_t least_overview) {
  if (spans.empty()) return;
  const int64_t now_ns = spans.back().end_ns;
  const int overview_level = std::clamp(least_overview - kOverviewBase - kMostBonus, 0, 63);
  const uint64_t overview_bits = (uint64_t{1} << overview_level) / 2;
  uint32_t least_depth = open_calls;
  Nearby later;
  later.add_neighbours();
  bool any_slowest = false;
  for (Span& span : spans | std::views::reverse) {
    least_depth = std::min(least_depth, span.depth);
    const uint64_t age_ns = between(span.end_ns, now_ns);
    const uint64_t least_bits = std::min({overview_bits, age_ns >> kSameLength, later.least_bits()});
    if (span.changed_bits() < least_bits && !span.slowest) [[likely]] {
      span.overview = span.surrounding = 0;
      continue;
    }
    span.overview = overview_rating(span);
    span.surrounding =
        std::max(later.rate(span, ~span.end_ns), rating_beside(span, width_of(age_ns), least_depth));
    if (span.slowest) later.add(span, wrapping_sum(~span.opened_ns, span.length_ns()));
    any_slowest = any_slowest || span.slowest;
  }

  if (!any_slowest && earlier_.least_bits() == UINT64_MAX) return;
  for (Span& span : spans) {
    const int64_t entered_ns = std::exchange(last_end_ns_, span.end_ns);
    if (span.changed_bits() < earlier_.least_bits() && !span.slowest) [[likely]]
      continue;
    span.surrounding = std::max<int>(span.surrounding, earlier_.rate(span, entered_ns));
    if (span.slowest) earlier_.add(span, wrapping_sum(span.end_ns, span.length_ns()));
  }
}

}  // namespace calltape
