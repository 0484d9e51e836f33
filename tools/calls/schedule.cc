#include "tools/calls/schedule.h"

#include "runtime/core/word.h"
#include "tools/calls/clock.h"
#include "tools/calls/threads_by_tid.h"
#include "tools/tape/tape_index.h"

namespace calltape {

static_assert(static_cast<int>(CpuState::kUnknown) == proto::Scheduling::UNKNOWN);

bool CpuChanges::read_packet() {
  held_.clear();
  next_ = 0;
  for (proto::Packet packet; held_.empty() && place_ != places_end_; ++place_) {
    if (!file_->read(place_->offset, packet)) continue;
    const proto::Scheduling& changes = packet.scheduling();
    uint64_t ticks = 0;
    for (int index = 0; index < std::min(changes.steps_size(), changes.changes_size()); ++index) {
      ticks = (ticks + changes.steps(index)) & runtime::kTickMask;
      if (ticks < from_ticks_ || ticks >= to_ticks_) continue;
      latest_ns_ = std::max(latest_ns_, scale_->ns(ticks));
      const auto state = std::min<uint32_t>(changes.changes(index), proto::Scheduling::UNKNOWN);
      held_.push_back(
          {latest_ns_, static_cast<CpuState>(state), index < changes.cpus_size() ? changes.cpus(index) : 0});
    }
  }
  return !held_.empty();
}

Schedule::Schedule(const TapeIndex& index, const ThreadsByTid& tids, std::span<const TickScale> scales) {
  if (index.scheduling.empty()) return;
  threads_.resize(index.threads.size());
  for (const auto& [key, places] : index.scheduling) {
    const auto [part, tid] = key;
    const auto first_from = [&all = places](uint64_t ticks) {
      return std::to_address(std::ranges::lower_bound(all, ticks, {}, &SchedulingPlace::first_ticks));
    };
    const std::span<const ThreadsByTid::Holder> holders = tids.holders(part, tid);
    for (size_t at = 0; at < holders.size(); ++at) {
      CpuChanges& changes = threads_[holders[at].thread];
      changes.file_ = index.parts[part].file;
      changes.scale_ = &scales[part];
      if (at > 0) changes.from_ticks_ = holders[at].first_ticks;
      if (at + 1 < holders.size()) changes.to_ticks_ = holders[at + 1].first_ticks;
      changes.place_ = first_from(changes.from_ticks_);
      if (changes.place_ != places.data()) --changes.place_;
      changes.places_end_ = std::max(changes.place_, first_from(changes.to_ticks_));
    }
  }
}

void OffCpuClock::run_to(int64_t time_ns) {
  const auto pass = [this](int64_t to_ns) {
    if (state_ != CpuState::kRunning) reading_[state_] += to_ns - now_ns_;
    now_ns_ = to_ns;
  };
  const CpuChange* next = changes_.peek();
  for (; next != nullptr && next->time_ns <= time_ns; next = changes_.peek()) {
    pass(next->time_ns);
    state_ = next->state;
    changes_.pop();
  }
  pass(time_ns);
  still_until_ns_ = state_ != CpuState::kRunning ? time_ns : next != nullptr ? next->time_ns : INT64_MAX;
}

}  // namespace calltape
