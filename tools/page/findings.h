// All that the page shows of a tape's calls, gathered in one pass and cut down to a size that a browser
// takes.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "tools/analysis/call_graph.h"
#include "tools/analysis/call_tree.h"
#include "tools/analysis/statistics.h"
#include "tools/export/export_job.h"
#include "tools/page/timeline.h"
#include "tools/page/tracks.h"

namespace calltape {

struct Findings {
  std::vector<FunctionStatistics> functions;
  std::vector<Edge> edges;
  bool has_all_edges = true;
  std::vector<CallTreeNode> paths;           // Longest first, and a parent before its children.
  std::vector<CallTreeNode> cpu_paths = {};  // The same by CPU time, if there is any.
  bool by_cpu = false;                       // Those are shown first.
  std::vector<ThreadTimeline> threads;
  std::vector<Track> counters;  // Of processes. The other tracks are of threads.
  std::vector<Track> marks;
  std::vector<Track> gaps;    // Values are numbers of lost events.
  std::vector<Track> pauses;  // Values are durations, here and below.
  std::vector<Track> waits;
  std::array<std::vector<Track>, kOffCpuStates.size()> off_cpu = {};
  std::vector<std::string> left_out;  // Sentences on what the above lacks, and on how to see it.
};

Findings gather_findings(const ExportJob& job);

// The `count` longest paths of a tree, in the order of Findings::paths.
std::vector<CallTreeNode> longest_paths(const std::vector<CallTreeNode>& tree, size_t count);

}  // namespace calltape
