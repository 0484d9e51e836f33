// Counts and times per function: the numbers of `calltape report`.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "tools/analysis/cpu_time.h"
#include "tools/analysis/histogram.h"
#include "tools/calls/call_stream.h"
#include "tools/calls/function_table.h"
#include "tools/calls/measured_time.h"
#include "tools/calls/per_thread.h"

namespace calltape {

struct FunctionStatistics {
  FunctionId function = kNone;
  ThreadId thread = kNone;  // kNone unless rows are by thread.
  uint64_t calls = 0;
  uint64_t estimated_calls = 0;
  uint64_t unfinished_calls = 0;
  MeasuredTime total;  // While it was on a thread's stack, however many times.
  MeasuredTime self;
  // From call to return, so with the time for which a call was suspended. A call whose start is not on the
  // tape counts only towards the maximum.
  std::optional<MeasuredTime> median = {};
  std::optional<MeasuredTime> p99 = {};
  MeasuredTime max;
  int64_t max_begin_ns = 0;              // When the longest call began.
  const Histogram* durations = nullptr;  // Lasts as long as the Statistics.
  int64_t cpu_ns = 0;                    // In its own code, by samples.
  bool only_sampled = false;             // It has none of the other figures.

  [[nodiscard]] std::optional<MeasuredTime> percentile(double percent) const;
};

struct StatisticsOptions {
  bool by_thread = false;
  bool untraced_rows = false;        // Otherwise an untraced function's own time is its caller's.
  bool unfinished_durations = true;  // Otherwise unfinished calls count only towards the maximum.
  bool samples = false;
};

class Statistics final : public CallSink {
 public:
  Statistics(const Catalog& catalog, StatisticsOptions options);

  void open(const Call& call) override;
  void close(const Call& call) override;
  void leaf(const Call& call) override;
  void abandon(const Call& call) override;
  [[nodiscard]] bool takes_samples() const override { return options_.samples; }
  void sample(const CpuSample& sample) override;
  void thread_ended(ThreadId thread) override;

  // One entry for each function that appeared, or for each thread on which it did.
  std::vector<FunctionStatistics> finish();
  [[nodiscard]] const CpuTotals& cpu() const { return cpu_; }

 private:
  // Most calls are short, estimated, not recursive and no new maximum. Those of a frequent function are only
  // tallied by duration, and finish() works out their sums.
  struct Tally {
    static constexpr uint32_t kLengths = 256;
    static constexpr uint64_t kLeastCalls = 1024;  // Spares rare functions the memory.

    int64_t callees_ns = 0;
    std::array<uint64_t, kLengths> calls = {};
  };
  struct Row {
    uint64_t calls = 0;
    TimeSum total;
    TimeSum self;
    MeasuredTime max{.ns = -1};
    Histogram durations;
    int64_t max_begin_ns = 0;
    uint64_t unfinished_calls = 0;
    FunctionId function = kNone;
    ThreadId thread = kNone;
    std::unique_ptr<Tally> tally;

    void add_tally();
    void note_duration(MeasuredTime duration, int64_t begin_ns) {
      if (duration.ns > max.ns) [[unlikely]] {
        max = duration;
        max_begin_ns = begin_ns;
      }
    }
  };
  struct Slot {
    Row* row = nullptr;  // Stays null for a function that gets no row.
    Tally* tally = nullptr;
    uint32_t open_calls = 0;
    uint32_t tally_below_ns = 0;
  };
  struct Frame {
    int64_t estimated_callees_ns = 0;  // The self time is what is left of them, so it shares their doubt.
    int64_t untraced_callees_ns = 0;
  };
  struct ThreadState {
    FunctionTable<Slot> slots;
    std::vector<Frame> frames;  // The first stands for the thread, so that every call has a frame around it.
    Frame* top = nullptr;
    Frame* last = nullptr;
  };
  // A call that may go on. Its duration is not known yet.
  struct Suspended {
    Row* counted_in = nullptr;
    MeasuredTime duration;
  };

  void prepare_and_open(const Call& call);
  Row* row_for(const Call& call);
  void close_plain(const Call& call);
  void leaf_plain(const Call& call);
  void close_unusual(const Call& call);
  static void add_stretch(ThreadState& thread, const Slot& slot, const Call& call, Frame frame);
  static void count(Slot& slot, const Call& call);
  static void widen_tally(Slot& slot);

  const Catalog& catalog_;
  StatisticsOptions options_;
  PerThread<ThreadState> threads_;
  std::deque<Row> rows_;
  std::vector<Row*> shared_rows_;  // By function, unless rows are by thread.
  absl::flat_hash_map<uint64_t, Suspended> suspended_;
  // As the rows have them. Ordered, so that rows come out the same in each run.
  std::map<std::pair<ThreadId, FunctionId>, int64_t> cpu_ns_;
  CpuTotals cpu_;
};

}  // namespace calltape
