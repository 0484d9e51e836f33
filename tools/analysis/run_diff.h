// What changed between two sides, each one or more runs of a workload.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/analysis/run_summary.h"

namespace calltape {

// A count or a time, as the median of each side's runs.
struct Change {
  FunctionKey function = kNone;  // kNone for all of them together.
  int64_t before = 0;
  int64_t after = 0;
  int64_t noise = 0;  // Runs of one program may differ by this much.
  bool estimated = false;

  [[nodiscard]] int64_t growth() const { return after - before; }
  [[nodiscard]] bool is_real() const { return std::abs(growth()) > noise; }
};

// An edge that every run of one side has, and none of the other.
struct EdgeChange {
  FunctionKey caller = kNone;  // kNone for the first call of a thread.
  FunctionKey callee = kNone;
  const CallSite* site = nullptr;
  uint64_t calls = 0;
};

// A pointer that a function calls through on both sides, with other targets.
struct Retargeting {
  FunctionKey caller = kNone;
  const CallSite* site = nullptr;
  std::vector<EdgeChange> lost = {};
  std::vector<EdgeChange> gained = {};
};

// Each list starts with its largest change.
struct RunDiff {
  std::vector<EdgeChange> new_edges;
  std::vector<EdgeChange> lost_edges;
  std::vector<Retargeting> retargeted;
  size_t unsteady_edges = 0;  // In some runs of one side, and in none of the other.
  Change all_calls;
  Change all_time;
  std::vector<Change> counts;          // Those beyond their noise.
  std::vector<Change> times;           // Self times beyond their noise.
  std::vector<Change> doubtful_times;  // Those that changed much, but may be noise.
  // These two need samples of the same kind in every run.
  std::optional<Change> all_cpu;
  std::vector<Change> cpu_times;  // Beyond their noise.
};

RunDiff compare_runs(std::span<const RunSummary> before, std::span<const RunSummary> after);

}  // namespace calltape
