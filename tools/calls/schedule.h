// When threads were on a processor. Read apart from the calls, and only by the views that ask.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

struct SchedulingPlace;
struct TapeIndex;
class TapeReader;
class ThreadsByTid;
class TickScale;

// The values are those of proto::Scheduling::Change.
enum class CpuState : uint8_t { kRunning, kBlocked, kPreempted, kInterrupted, kUnknown };
inline constexpr std::array kOffCpuStates = {CpuState::kBlocked, CpuState::kPreempted, CpuState::kInterrupted,
                                             CpuState::kUnknown};

// In kOffCpuStates.
constexpr size_t index_of(CpuState state) { return static_cast<size_t>(state) - 1; }

// One word, for text and for JSON keys.
constexpr std::string_view name_of(CpuState state) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"running", "blocked", "preempted", "interrupted", "unknown"});
  return kNames[static_cast<size_t>(state)];
}

struct CpuChange {
  int64_t time_ns = 0;
  CpuState state = CpuState::kRunning;
  uint32_t cpu = 0;
};

// One thread's changes, in order, with one packet of them in memory.
class CpuChanges {
 public:
  // Null after the last.
  const CpuChange* peek() { return next_ < held_.size() || read_packet() ? &held_[next_] : nullptr; }
  void pop() { ++next_; }

 private:
  friend class Schedule;

  bool read_packet();

  const TapeReader* file_ = nullptr;
  const TickScale* scale_ = nullptr;
  const SchedulingPlace* place_ = nullptr;
  const SchedulingPlace* places_end_ = nullptr;
  uint64_t from_ticks_ = 0;  // Outside these, the tid is another thread's.
  uint64_t to_ticks_ = UINT64_MAX;
  int64_t latest_ns_ = 0;
  std::vector<CpuChange> held_;
  size_t next_ = 0;
};

class Schedule {
 public:
  // Of a tape that does not say.
  Schedule() = default;
  // `scales` has one for each part. They and the index must outlive it.
  Schedule(const TapeIndex& index, const ThreadsByTid& tids, std::span<const TickScale> scales);

  [[nodiscard]] bool is_known() const { return !threads_.empty(); }
  [[nodiscard]] CpuChanges changes_of(ThreadId thread) const {
    return thread < threads_.size() ? threads_[thread] : CpuChanges();
  }

 private:
  std::vector<CpuChanges> threads_;
};

// Time for which a thread was not known to be running.
class OffCpu {
 public:
  int64_t& operator[](CpuState state) { return ns_[index_of(state)]; }
  int64_t operator[](CpuState state) const { return ns_[index_of(state)]; }
  [[nodiscard]] int64_t total() const { return ns_[0] + ns_[1] + ns_[2] + ns_[3]; }

  OffCpu& operator+=(const OffCpu& other) {
    for (size_t index = 0; index < ns_.size(); ++index) ns_[index] += other.ns_[index];
    return *this;
  }
  friend OffCpu operator-(OffCpu later, const OffCpu& earlier) {
    for (size_t index = 0; index < later.ns_.size(); ++index) later.ns_[index] -= earlier.ns_[index];
    return later;
  }

 private:
  std::array<int64_t, kOffCpuStates.size()> ns_{};
};

// Runs while its thread is off the processor. The difference of two readings is a call's time off it.
class OffCpuClock {
 public:
  OffCpuClock() = default;
  explicit OffCpuClock(CpuChanges changes) : changes_(std::move(changes)), still_until_ns_(-1) {}

  // A time before that of the last reading gives that reading.
  const OffCpu& at(int64_t time_ns) {
    if (time_ns > still_until_ns_) [[unlikely]]
      run_to(time_ns);
    return reading_;
  }
  // Whether all readings up to this time are sure to equal the last.
  [[nodiscard]] bool stands_still_until(int64_t time_ns) const { return time_ns <= still_until_ns_; }

 private:
  void run_to(int64_t time_ns);

  CpuChanges changes_;
  int64_t still_until_ns_ = INT64_MAX;
  int64_t now_ns_ = 0;
  CpuState state_ = CpuState::kRunning;
  OffCpu reading_;
};

struct OffCpuSpan {
  int64_t from_ns = 0;
  int64_t to_ns = 0;
  CpuState state = CpuState::kBlocked;
};

// Calls `visit` with each stretch off the processor, as far as it lies between these times.
void for_each_span_off_cpu(CpuChanges changes, int64_t from_ns, int64_t to_ns, auto visit) {
  for (const CpuChange* next = changes.peek(); next != nullptr && next->time_ns < to_ns;) {
    OffCpuSpan span{std::max(next->time_ns, from_ns), to_ns, next->state};
    changes.pop();
    next = changes.peek();
    if (next != nullptr) span.to_ns = std::min(next->time_ns, to_ns);
    if (span.state != CpuState::kRunning && span.from_ns < span.to_ns) visit(span);
  }
}

}  // namespace calltape
