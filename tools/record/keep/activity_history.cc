#include "tools/record/keep/activity_history.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace calltape {

void EventTimes::add(uint32_t pid, uint32_t tid, TickSpan span) {
  spans_[{pid, tid}].push_back(span);
  spans_[{pid, 0}].push_back(span);
}

void EventTimes::finish() {
  for (std::vector<TickSpan>& spans : spans_ | std::views::values) {
    std::ranges::sort(spans, {}, &TickSpan::from);
    std::vector<TickSpan> joined;
    for (const TickSpan span : spans) {
      if (joined.empty() || span.from > joined.back().to) joined.push_back(span);
      joined.back().to = std::max(joined.back().to, span.to);
    }
    spans = std::move(joined);
  }
}

uint64_t EventTimes::earliest() const {
  uint64_t ticks = UINT64_MAX;
  for (const std::vector<TickSpan>& spans : spans_ | std::views::values) {
    if (!spans.empty()) ticks = std::min(ticks, spans.front().from);
  }
  return ticks;
}

std::span<const TickSpan> EventTimes::of(uint32_t pid, uint32_t tid) const {
  auto entry = spans_.find({pid, tid});
  if (entry == spans_.end()) entry = spans_.find({pid, 0});
  return entry != spans_.end() ? entry->second : std::span<const TickSpan>();
}

bool ActivityHistory::Held::lies_in(const EventTimes& times) const {
  const std::span spans = times.of(activity->pid, activity->tid);
  const auto span = std::ranges::lower_bound(spans, valid.from, {}, &TickSpan::to);
  return span != spans.end() && span->from <= valid.to;
}

void ActivityHistory::add(SamplingNews news) {
  totals_ = std::move(news.totals);
  if (!news.code.empty())
    code_.push_back(std::make_shared<const std::vector<proto::SampledCode>>(std::move(news.code)));
  for (ThreadActivity& activity : news.threads) {
    TickSpan valid = activity.span();
    if (const auto earlier = latest_.extract(activity.tid)) held_[earlier.mapped()].valid.to = valid.from;
    if (!activity.is_last) {
      valid.to = UINT64_MAX;
      latest_[activity.tid] = held_.size();
    }
    const uint64_t bytes = activity.bytes();
    held_.push_back({std::make_shared<const ThreadActivity>(std::move(activity)), valid, bytes});
  }
}

void ActivityHistory::trim(const EventTimes& wanted, const EventTimes& precious, uint64_t most_bytes) {
  // A living thread's latest stretch tells the state in which later events will find it.
  std::erase_if(held_, [&](const Held& held) {
    return held.valid.to != UINT64_MAX && !held.lies_in(wanted) && !held.lies_in(precious);
  });
  uint64_t bytes = 0;
  for (const Held& held : held_) bytes += held.bytes;
  for (const bool spares_precious : {true, false}) {
    for (Held& held : held_) {
      if (bytes <= most_bytes) break;
      if (held.activity == nullptr || (spares_precious && held.lies_in(precious))) continue;
      bytes -= held.bytes;
      dropped_until_ = std::max(dropped_until_, std::exchange(held.activity, nullptr)->span().to);
    }
  }
  std::erase_if(held_, [](const Held& held) { return held.activity == nullptr; });
  latest_.clear();
  for (size_t index = 0; index < held_.size(); ++index) {
    if (held_[index].valid.to == UINT64_MAX) latest_[held_[index].activity->tid] = index;
  }
}

std::function<void(const PacketHandler&)> ActivityHistory::select(EventTimes times) const {
  std::vector<Held> selected;
  std::ranges::copy_if(held_, back_inserter(selected), [&](const Held& held) { return held.lies_in(times); });
  std::optional<proto::Sampling> totals = totals_;
  if (totals) totals->set_some_dropped(times.earliest() < dropped_until_);
  return [selected = std::move(selected), times = std::move(times), code = code_,
          totals = std::move(totals)](const PacketHandler& write) {
    for (const auto& list : code) write_code(*list, write);
    std::set<std::pair<uint32_t, uint64_t>> starts;
    for (const Held& held : selected) starts.emplace(held.activity->tid, held.valid.from);
    for (const auto& [activity, valid, bytes] : selected) {
      const bool is_known = times.has(activity->pid, activity->tid);
      std::vector<TickSpan> spans;
      for (const TickSpan span : times.of(activity->pid, activity->tid)) {
        if (span.from <= valid.to && span.to >= valid.from) spans.push_back(span);
      }
      const bool goes_on = activity->is_last || starts.contains({activity->tid, valid.to});
      if (!goes_on) spans.back().to = std::min(spans.back().to, valid.to);
      if (is_known || !activity->has_events) write_samples(*activity, spans, write);
      if (is_known) write_changes(*activity, spans, goes_on ? valid.to : UINT64_MAX, write);
    }
    if (totals) write_totals(*totals, write);
  };
}

}  // namespace calltape
