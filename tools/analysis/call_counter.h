// The numbers of `calltape info`.
#pragma once

#include <vector>

#include "tools/analysis/cpu_time.h"
#include "tools/calls/call_stream.h"

namespace calltape {

struct TapeTotals {
  std::vector<uint64_t> calls_by_thread;
  std::vector<int64_t> cpu_ns_by_thread;
  CpuTotals cpu = {};
  uint64_t calls = 0;
  uint64_t functions = 0;
  uint64_t called_functions = 0;
  uint64_t events = 0;
  uint64_t stamps = 0;
  uint64_t waited_ns = 0;
  uint64_t marks = 0;
  uint64_t counter_values = 0;
};

// Counts the calls of traced and chosen functions, as `report` does.
class CallCounter final : public CallSink {
 public:
  explicit CallCounter(const Catalog& catalog)
      : catalog_(catalog),
        calls_by_thread_(catalog.threads.size()),
        cpu_ns_by_thread_(catalog.threads.size()) {
    for (const Function& function : catalog.functions)
      functions_.push_back({.traced = function.traced, .counted = function.is_counted()});
  }

  void open(const Call& call) override {
    FunctionState& function = functions_[call.function];
    function.seen = true;
    calls_by_thread_[call.thread] += static_cast<uint64_t>(function.counted && call.is_new());
  }
  void close(const Call& /*call*/) override {}
  [[nodiscard]] bool takes_samples() const override { return true; }
  void sample(const CpuSample& sample) override {
    if (cpu_.add(sample)) cpu_ns_by_thread_[sample.thread] += sample.cpu_ns;
  }

  [[nodiscard]] TapeTotals totals() const {
    TapeTotals totals{
        .calls_by_thread = calls_by_thread_, .cpu_ns_by_thread = cpu_ns_by_thread_, .cpu = cpu_};
    for (const uint64_t calls : calls_by_thread_) totals.calls += calls;
    for (const FunctionState& function : functions_) {
      totals.functions += static_cast<uint64_t>(function.traced);
      totals.called_functions += static_cast<uint64_t>(function.traced && function.seen);
    }
    for (const Thread& thread : catalog_.threads) {
      totals.events += thread.events;
      totals.stamps += thread.stamps;
      totals.waited_ns += thread.waited_ns;
      totals.marks += thread.marks;
      totals.counter_values += thread.counter_values;
    }
    return totals;
  }

 private:
  struct FunctionState {
    bool traced = false;
    bool counted = false;
    bool seen = false;
  };

  const Catalog& catalog_;
  std::vector<FunctionState> functions_;
  std::vector<uint64_t> calls_by_thread_;
  std::vector<int64_t> cpu_ns_by_thread_;
  CpuTotals cpu_;
};

}  // namespace calltape
