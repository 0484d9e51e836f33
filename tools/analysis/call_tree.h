// The calling-context tree: one node for each path of calls, over all threads.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "tools/analysis/cpu_time.h"
#include "tools/calls/call_stream.h"
#include "tools/calls/measured_time.h"
#include "tools/calls/per_thread.h"

namespace calltape {

struct CallTreeNode {
  FunctionId function = kNone;  // kNone for the root, and for the node that is shown as kCutPathsName.
  uint32_t parent = 0;
  uint64_t calls = 0;  // Those that began before the tape do not count.
  int64_t self_ns = 0;
  int64_t total_ns = 0;      // Its self time and its children's totals.
  int64_t estimated_ns = 0;  // The length of those of its calls whose times are estimates.
  int64_t cpu_ns = 0;        // Of the samples that end here.

  [[nodiscard]] bool is_estimate() const { return estimated_ns > total_ns / 10; }
};

inline constexpr const char* kCutPathsName = "(paths left out)";

// Beyond `fold_*`, recursion goes back to an earlier node of its path. That keeps the calls, self time and
// total time of each function, and the calls of each pair of caller and callee. Beyond `cut_*`, a new path
// keeps only its last two functions, under kCutPathsName, so totals are too low.
struct CallTreeLimits {
  uint32_t fold_depth = 128;
  uint32_t cut_depth = 1024;
  size_t fold_paths = 500'000;
  size_t cut_paths = 2'000'000;
};

// A call that was suspended goes on in the node where it began, and a lap of tail calls goes under its true
// caller. Samples add the paths through untraced code.
class CallTree final : public CallSink {
 public:
  static constexpr uint32_t kRoot = 0;

  explicit CallTree(const Catalog& catalog, CallTreeLimits limits = {}, bool takes_samples = false);

  void open(const Call& call) override;
  void close(const Call& call) override;
  void leaf(const Call& call) override;
  void abandon(const Call& call) override;
  [[nodiscard]] bool takes_samples() const override { return takes_samples_; }
  void sample(const CpuSample& sample) override;
  void thread_ended(ThreadId thread) override;
  void waited(ThreadId /*thread*/, int64_t /*time_ns*/, int64_t duration_ns) override {
    waits_.add(MeasuredTime{duration_ns});
  }

  // The root is first, and a parent comes before its children. The tree takes no more calls after this.
  std::vector<CallTreeNode> finish();
  // Sentences on the limits that were met, for the user.
  [[nodiscard]] std::vector<std::string> notes() const;
  [[nodiscard]] const TimeSum& waits() const { return waits_; }
  [[nodiscard]] const CpuTotals& cpu() const { return cpu_; }

 private:
  static constexpr unsigned kCacheBits = 15;

  struct CachedStep {
    uint64_t key = ~uint64_t{0};
    uint32_t node = 0;
  };

  uint32_t node_of_unusual(uint32_t around, const Call& call);
  uint32_t caller_in_lap(uint32_t around, FunctionId caller);
  uint32_t step(uint32_t from, FunctionId function);
  uint32_t find_step(uint32_t from, FunctionId function);
  uint32_t earlier_lap(uint32_t from, FunctionId function);
  uint32_t cut_path(FunctionId caller, FunctionId function);
  uint32_t child(uint32_t parent, FunctionId function);
  void add(uint32_t node, const Call& call);

  CallTreeLimits limits_;
  PerThread<std::vector<uint32_t>> stacks_;
  std::vector<CallTreeNode> nodes_;
  std::vector<uint32_t> depths_;
  std::vector<CachedStep> cache_;                        // Direct-mapped, in front of steps_.
  absl::flat_hash_map<uint64_t, uint32_t> steps_;        // From a node and a callee to the callee's node.
  absl::flat_hash_map<uint64_t, uint32_t> lap_callers_;  // From a node and a caller to the caller's node.
  absl::flat_hash_map<uint64_t, uint32_t> suspended_;    // From a serial to its node.
  std::vector<uint64_t> seen_;                           // By function: the last search_ that met it.
  uint64_t search_ = 0;
  TimeSum waits_;  // For the recorder.
  bool takes_samples_;
  CpuTotals cpu_;
  bool folded_ = false;
  bool cut_ = false;
};

// The same paths, with their CPU times as their self and total times.
std::vector<CallTreeNode> weighed_by_cpu(std::vector<CallTreeNode> nodes);

}  // namespace calltape
