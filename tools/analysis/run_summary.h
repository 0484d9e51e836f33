// All that `calltape diff` keeps of one run, gathered in one reading.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/analysis/call_graph.h"
#include "tools/analysis/call_sequence.h"
#include "tools/analysis/delays.h"
#include "tools/analysis/histogram.h"
#include "tools/analysis/matched_functions.h"

namespace calltape {

struct RunSummary {
  struct Totals {
    uint64_t calls = 0;
    TimeSum self;          // Without waits for the recorder.
    int64_t stall_ns = 0;  // So much of it may be time for which the thread was not running.
    int64_t cpu_ns = 0;
  };
  struct KeyedEdge {
    FunctionKey caller = kNone;
    FunctionKey callee = kNone;
    const CallSite* site = nullptr;  // Null for a direct call.
    uint64_t calls = 0;
  };

  std::vector<Totals> functions;  // By key.
  Totals all;
  std::vector<KeyedEdge> edges;
  std::vector<SequencePrint> sequences;  // By thread.
  bool has_gaps = false;
  int64_t sample_ns = 0;  // The most that a sample stands for, or 0 if the run was not wholly sampled.
  bool sees_kernel = false;
};

class RunSummariser final : public CallSink {
 public:
  RunSummariser(const Catalog& catalog, std::span<const FunctionKey> keys, size_t key_count);

  void open(const Call& call) override;
  void close(const Call& call) override;
  void leaf(const Call& call) override;
  void waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) override;
  void gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) override;
  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override;
  [[nodiscard]] bool takes_samples() const override { return true; }
  void sample(const CpuSample& sample) override;
  void thread_ended(ThreadId thread) override { graph_.thread_ended(thread); }

  RunSummary finish();

 private:
  struct Times {
    TimeSum self;
    Histogram self_times;
  };

  void add_self_time(const Call& call);

  const Catalog& catalog_;
  std::span<const FunctionKey> keys_;
  CallGraph graph_;
  std::vector<Times> times_;   // By function.
  std::vector<Delays> waits_;  // By thread.
  int64_t longest_sample_ns_ = 0;
  RunSummary summary_;
};

}  // namespace calltape
