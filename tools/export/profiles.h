// The sums that the formats without a time axis are made from.
#pragma once

#include <string>
#include <vector>

#include "tools/analysis/call_graph.h"
#include "tools/analysis/call_tree.h"
#include "tools/analysis/statistics.h"
#include "tools/export/export_job.h"

namespace calltape {

inline constexpr const char* kNoCallerName = "(no known caller)";

// Both profiles have `notes`: printable sentences on loss, waits and limits, to go into the file.

// The numbers of `report` and `graph`.
struct GraphProfile {
  explicit GraphProfile(const ExportJob& job);

  std::vector<FunctionStatistics> functions;  // By FunctionId. `function` is kNone if it did not appear.
  std::vector<Edge> edges;                    // By caller.
  std::vector<std::string> notes;
  std::string estimate_note;  // Empty if the times are measured.
};

// Tells the user of limits that the tree met.
struct TreeProfile {
  explicit TreeProfile(const ExportJob& job);

  std::vector<CallTreeNode> nodes;
  bool by_cpu = false;  // What is to be shown.
  std::vector<std::string> notes;
  std::string estimate_note;  // Empty if the times are measured.
};

// Tells the user how to narrow a tree that is too big for a viewer.
void advise_on_size(const ExportJob& job, const std::vector<CallTreeNode>& nodes);

// Whether a profile with these samples is to show CPU time. Tells the user what they should know of that.
bool chooses_cpu(const ExportJob& job, const CpuTotals& totals);

// A sentence if `self_times` is an estimate, else nothing.
std::string estimate_note_for(const ExportJob& job, const TimeSum& self_times);
// Tells the user if waits for the recorder are a notable part of `self_times`. Returns that sentence, or
// nothing.
std::string warn_of_waits(const ExportJob& job, const TimeSum& waits, const TimeSum& self_times);

}  // namespace calltape
