#include "tools/page/timeline.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tools/text/short_text.h"
#include "tools/text/value_text.h"

namespace calltape {
namespace {

// Of the calls around a kept one, those that stay: the outermost, and the nearest.
constexpr uint32_t kOutermostLevels = 128;
constexpr uint32_t kNearestLevels = 16;

using RatingCounts = std::array<size_t, UINT8_MAX + 1>;

// The lowest rating, from `least` up, such that the spans with that or more fit the budget.
uint8_t cutoff(const RatingCounts& counts, size_t budget, uint8_t least) {
  size_t kept = 0;
  for (uint8_t rating = UINT8_MAX; rating > least; --rating) {
    kept += counts[rating - 1];
    if (kept > budget) return rating;
  }
  return least;
}

}  // namespace

Timeline::Timeline(const Catalog& catalog, TimelineBudget budget)
    : budget_(budget),
      live_(catalog),
      survivors_(catalog.threads.size()),
      slowest_(catalog.functions.size()),
      in_batch_(catalog.threads.size()),
      survivor_limit_(budget.overview_calls) {}

inline Timeline::Live& Timeline::begin_span(const Call& call) {
  Live& live = live_.select(call.thread);
  if (live.next_ordinal == 0) [[unlikely]] {
    live.first_ns = call.opened_ns;
  }
  return live;
}

[[gnu::always_inline]] inline void Timeline::add_span(Live& live, const Call& call, uint64_t ordinal) {
  if (live.batch.empty()) [[unlikely]] {
    join_batch(call.thread);
  }
  Span& span = live.batch.emplace_back();
  span.opened_ns = call.opened_ns;
  span.end_ns = call.end_ns;
  span.ordinal = ordinal;
  span.inside = live.next_ordinal - ordinal - 1;
  span.function = call.function;
  span.depth = call.depth;
  span.start = call.start;
  span.end = call.end;
  span.estimated = call.estimated;
  // The same call as the maximum of the statistics: the first that took so long.
  const int64_t duration_ns = std::max<int64_t>(call.end_ns - call.begin_ns, 0);
  if (duration_ns > slowest_[call.function].duration_ns) [[unlikely]] {
    slowest_[call.function] = {duration_ns, ordinal, call.thread};
    span.slowest = live.has_slowest = true;
  }
  if (call.values != nullptr) [[unlikely]] {
    span.values = hold_values(*call.values);
  }
  if (++batch_size_ >= budget_.batch_calls) [[unlikely]] {
    thin_batches();
  }
}

void Timeline::open(const Call& call) {
  Live& live = begin_span(call);
  live.open_ordinals.push_back(live.next_ordinal++);
}

void Timeline::close(const Call& call) {
  Live& live = live_.select(call.thread);
  const uint64_t ordinal = live.open_ordinals.back();
  live.open_ordinals.pop_back();
  add_span(live, call, ordinal);
}

void Timeline::leaf(const Call& call) {
  Live& live = begin_span(call);
  add_span(live, call, live.next_ordinal++);
}

[[gnu::noinline]] void Timeline::join_batch(ThreadId thread) {
  if (std::exchange(in_batch_[thread], 1) == 0) batch_threads_.push_back(thread);
}

[[gnu::noinline]] uint32_t Timeline::hold_values(const CallValues& values) {
  if (used_values_ == batch_values_.size()) batch_values_.emplace_back();
  batch_values_[used_values_] = values;
  return used_values_++;
}

void Timeline::drop_beaten(ThreadId thread, std::vector<Span>& spans) const {
  for (Span& span : spans) {
    if (!span.slowest) continue;
    const Slowest& slowest = slowest_[span.function];
    span.slowest = slowest.thread == thread && slowest.ordinal == span.ordinal;
  }
}

void Timeline::rate(ThreadId thread, std::vector<Span>& spans) {
  survivors_[thread].rater.rate(spans, live_.select(thread).open_ordinals.size(), least_overview_);
}

// Spans come in the order in which they ended, so if any span inside this one was kept, the last one was.
inline bool Timeline::survives(Survivors& survivors, const Span& span, const Span* last_kept) const {
  if (span.overview >= least_overview_ || span.surrounding >= least_surrounding_ || span.slowest) {
    survivors.chosen_depth = span.depth;
    return true;
  }
  return last_kept != nullptr && span.contains(*last_kept) &&
         (span.depth < kOutermostLevels || span.depth + kNearestLevels >= survivors.chosen_depth);
}

[[gnu::noinline]] void Timeline::thin_batches() {
  std::erase_if(batch_threads_, [&](ThreadId thread) {
    Live& live = live_.select(thread);
    Survivors& survivors = survivors_[thread];
    ThreadTimeline& timeline = survivors.timeline;
    if (std::exchange(live.has_slowest, false)) drop_beaten(thread, live.batch);
    rate(thread, live.batch);
    for (const Span& span : live.batch) {
      if (!survives(survivors, span, timeline.spans.empty() ? nullptr : &timeline.spans.back())) continue;
      timeline.spans.push_back(span);
      ++survivor_count_;
      if (span.values != kNone) {
        timeline.values[span.ordinal] = short_text(call_values_text(batch_values_[span.values]));
      }
    }
    if (!live.batch.empty()) timeline.last_ns = live.batch.back().end_ns;
    // Only the few busiest threads keep their room.
    const bool busy = live.batch.size() > budget_.batch_calls / 16;
    live.batch.clear();
    if (!busy) live.batch.shrink_to_fit();
    in_batch_[thread] = static_cast<uint8_t>(busy);
    return !busy;
  });
  batch_size_ = 0;
  used_values_ = 0;
  if (survivor_count_ > survivor_limit_) {
    thin_survivors();
    // A slowest call that is still to come may get more detail than the present ones could.
    least_surrounding_ = 1;
  }
}

void Timeline::thin_survivors() {
  RatingCounts counts = {};
  for (ThreadId thread = 0; thread < survivors_.size(); ++thread) {
    Survivors& survivors = survivors_[thread];
    survivors.rater = {};
    drop_beaten(thread, survivors.timeline.spans);
    rate(thread, survivors.timeline.spans);
    for (const Span& span : survivors.timeline.spans) ++counts[span.overview];
  }
  least_overview_ = cutoff(counts, budget_.overview_calls, least_overview_);

  counts = {};
  for (const Survivors& survivors : survivors_) {
    for (const Span& span : survivors.timeline.spans) {
      if (span.overview < least_overview_ && !span.slowest) ++counts[span.surrounding];
    }
  }
  least_surrounding_ = cutoff(counts, budget_.surrounding_calls, 1);

  survivor_count_ = 0;
  for (Survivors& survivors : survivors_) {
    std::vector<Span>& spans = survivors.timeline.spans;
    size_t kept = 0;
    for (const Span& span : spans) {
      if (survives(survivors, span, kept == 0 ? nullptr : &spans[kept - 1])) {
        spans[kept++] = span;
      } else if (span.values != kNone) {
        survivors.timeline.values.erase(span.ordinal);
      }
    }
    spans.resize(kept);
    if (spans.capacity() > 4 * kept) spans.shrink_to_fit();
    survivor_count_ += kept;
  }
  survivor_limit_ = 2 * std::max({survivor_count_, budget_.overview_calls, survivors_.size()});
}

std::vector<ThreadTimeline> Timeline::finish() {
  thin_batches();
  thin_survivors();
  std::vector<ThreadTimeline> timelines;
  timelines.reserve(survivors_.size());
  for (ThreadId thread = 0; thread < survivors_.size(); ++thread) {
    ThreadTimeline& timeline = timelines.emplace_back(std::move(survivors_[thread].timeline));
    std::ranges::sort(timeline.spans, {}, &Span::ordinal);
    timeline.all_spans = live_.select(thread).next_ordinal;
    timeline.first_ns = live_.current().first_ns;
  }
  return timelines;
}

}  // namespace calltape
