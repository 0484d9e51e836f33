// `record --slow`: holds each thread's events for as long as a watched call may need them, and keeps the tape
// up to date with the slowest calls.
#pragma once

#include <chrono>
#include <future>
#include <map>
#include <memory>
#include <vector>

#include "tools/record/keep/keeper.h"
#include "tools/record/record.h"
#include "tools/record/slow/worst_calls.h"

namespace calltape {

class KeepSlow final : public Keeper, private CallTimer::Listener {
 public:
  KeepSlow(const RecordOptions& options, const runtime::ClockReading& start, TapeWriter& writer);

  void add_packet(proto::Packet packet) override;
  void add_chunk(const ChunkView& chunk) override;
  void add_activity(SamplingNews news) override;
  void end_process(uint64_t id, uint64_t alive_ticks) override;
  [[nodiscard]] bool watches_the_present() const override { return true; }
  void review(const Present& present) override;
  void checkpoint() override;
  TapeJob snapshot(const Present& present) override;
  // Also tells the user what each rule found.
  void finish(bool whole) override;

 private:
  using Clock = std::chrono::steady_clock;

  struct TimedThread {
    ThreadPointer held;
    CallTimer timer;
  };
  struct TimedProcess {
    Watchlist::Loads loads;
    std::shared_ptr<const SiteTable> table;  // Null when it is out of date.
    std::map<uint32_t, TimedThread> threads;
    uint64_t end_ticks = 0;  // From its Ending.
    uint64_t off_since = 0;
  };

  void timed(const TimedCall& call) override;
  [[nodiscard]] double ns_per_tick() const override { return ns_per_tick_; }
  void measure_ticks();
  void take_in(const Present& present);
  void trim_histories(uint64_t ticks);
  void save_if_due(const Present& present);
  [[nodiscard]] TapeJob tape(uint64_t newest_bytes, std::vector<proto::Packet> packets) const;
  void tell_findings(uint32_t rule) const;

  const RecordOptions& options_;
  TapeWriter& writer_;
  runtime::ClockReading start_;
  uint64_t newest_bytes_;  // What each thread holds in any case, for a snapshot.
  Watchlist watchlist_;
  History history_;
  std::vector<WorstCalls> worst_;  // These three by rule.
  std::vector<uint64_t> limit_ticks_;
  std::vector<uint64_t> doubtful_calls_;
  double ns_per_tick_ = 1;
  std::map<uint64_t, TimedProcess> processes_;
  const ThreadPointer* timed_thread_ = nullptr;  // Whose calls timed() gets.
  uint64_t history_bytes_ = 0;                   // Of all living threads.
  uint64_t reviewed_ticks_ = 0;

  std::optional<std::string> path_;  // Of the tape, if that is a file which can be replaced.
  bool unsaved_ = false;
  bool said_cannot_save_ = false;
  uint64_t saved_over_limit_ = 0;
  uint64_t news_saved_ticks_ = 0;  // When a call was last saved for the first time.
  Clock::time_point save_began_;
  Clock::time_point next_save_;
  std::future<void> saving_;
};

}  // namespace calltape
