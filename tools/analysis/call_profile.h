// What went on inside some chosen calls, as trees of their callees.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <utility>
#include <vector>

#include "tools/analysis/delays.h"
#include "tools/analysis/locks.h"
#include "tools/calls/call_stream.h"
#include "tools/calls/measured_time.h"
#include "tools/calls/per_thread.h"
#include "tools/calls/schedule.h"

namespace calltape {

// The sum of one or more calls of a function. A call inside another of the same function is added to that
// one's node, so recursion does not deepen the tree.
struct CallProfile {
  static constexpr size_t kMostNodes = 100'000;

  struct Node {
    FunctionId function = kNone;
    uint32_t parent = kNone;  // Comes before its children.
    uint64_t calls = 0;
    int64_t self_ns = 0;     // Without the time for which it was preempted or interrupted.
    OffCpu off_cpu = {};     // While none of its callees ran.
    TimeSum stretches = {};  // Tells whether the node's times are estimates.
  };

  // The node for calls of `function` from `parent`. That is `parent` itself if the tree is full.
  uint32_t node_for(uint32_t parent, FunctionId function);

  std::vector<Node> nodes;  // The first is the function itself.
  absl::flat_hash_map<std::pair<uint32_t, FunctionId>, uint32_t> index;
  uint64_t calls = 0;
  int64_t waited_ns = 0;     // For the recorder; in no node.
  int64_t runtime_ns = 0;    // The runtime's own work; in no node.
  int64_t suspended_ns = 0;  // While its thread ran on another stack; in no node.
  int64_t missing_ns = 0;    // In gaps of the tape; in no node.
  OffCpu off_cpu;            // Of all nodes.
  OffCpu off_cpu_in_waits;   // Part of waited_ns and runtime_ns.
  bool full = false;         // Some callees count as their callers' own time.

  // Of the last of the calls.
  std::vector<FunctionId> callers;  // Innermost first.
  std::optional<CallValues> values;
  LockWaits lock_waits;
};

class CallProfiler final : public CallSink {
 public:
  CallProfiler(const Catalog& catalog, const Schedule& schedule);

  // Has the call with this serial added to `profile`.
  void watch(FunctionId function, uint64_t serial, CallProfile& profile);

  void open(const Call& call) override;
  void close(const Call& call) override;
  void leaf(const Call& call) override;
  void waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) override;
  [[nodiscard]] bool takes_runtime_work() const override { return true; }
  void runtime_worked(ThreadId thread, int64_t time_ns, int64_t duration_ns) override;
  void gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) override;
  void thread_ended(ThreadId thread) override { threads_.forget(thread); }

 private:
  struct Watched {
    CallProfile* profile = nullptr;
    std::optional<int64_t> suspended_at_ns;
  };
  struct Recording {
    CallProfile* profile = nullptr;
    std::vector<uint32_t> path;  // The nodes of the open calls.
  };
  struct CachedStep {
    const CallProfile* profile = nullptr;
    uint32_t parent = 0;
    FunctionId function = kNone;
    uint32_t node = 0;
  };
  struct ThreadState {
    std::vector<FunctionId> stack;  // By depth; entries beyond the open calls are stale.
    std::vector<Recording> recordings;
    Delays waits;
    Delays runtime_work;
    int64_t last_gap_ns = -1;
    std::optional<OffCpuClock> off_cpu;
    OffCpu off_cpu_before;  // The clock's last reading.
  };

  static constexpr unsigned kCacheBits = 13;

  uint32_t node_for(const Recording& recording, FunctionId function);
  OffCpu off_cpu_until(ThreadState& thread, ThreadId id, int64_t time_ns) const;
  void record_off_cpu(ThreadState& thread, ThreadId id, int64_t time_ns) const;
  void add_off_cpu(ThreadState& thread, ThreadId id, int64_t time_ns) const;
  void add_delay(Delays ThreadState::* delays, ThreadId thread, int64_t time_ns, int64_t duration_ns);
  void begin_recording(ThreadState& thread, const Call& call);
  void record_leaf(ThreadState& thread, const Call& call);
  void record_open(ThreadState& thread, const Call& call);
  void record_close(ThreadState& thread, const Call& call);

  const Schedule& schedule_;
  std::vector<uint8_t> has_watched_calls_;  // By function.
  std::vector<LockOperation> lock_operations_;
  absl::flat_hash_map<uint64_t, Watched> watched_;
  PerThread<ThreadState> threads_;
  std::vector<CachedStep> cache_{size_t{1}
                                 << kCacheBits};  // Direct-mapped, in front of the profiles' indexes.
};

}  // namespace calltape
