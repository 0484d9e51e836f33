#include "tools/export/profiles.h"

#include <algorithm>
#include <tuple>

#include "tools/text/estimate_legend.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"

namespace calltape {
namespace {

constexpr uint64_t kMostPathsForViewers = 200'000;

struct GraphSinks final : CallSink {
  explicit GraphSinks(const Catalog& catalog)
      : statistics(catalog, {.untraced_rows = true}), graph(catalog) {}

  void open(const Call& call) override {
    statistics.open(call);
    graph.open(call);
  }
  void close(const Call& call) override {
    statistics.close(call);
    graph.close(call);
  }
  void leaf(const Call& call) override {
    statistics.leaf(call);
    graph.open(call);
    graph.close(call);
  }
  void abandon(const Call& call) override { statistics.abandon(call); }
  void thread_ended(ThreadId thread) override {
    statistics.thread_ended(thread);
    graph.thread_ended(thread);
  }
  void waited(ThreadId /*thread*/, int64_t /*time_ns*/, int64_t duration_ns) override {
    waits.add(MeasuredTime{duration_ns});
  }

  Statistics statistics;
  CallGraph graph;
  TimeSum waits;
};

std::vector<std::string> printable_problems(const ExportJob& job) {
  std::vector<std::string> sentences = job.problems();
  for (std::string& sentence : sentences) sentence = printable(sentence);
  return sentences;
}

}  // namespace

void advise_on_size(const ExportJob& job, const std::vector<CallTreeNode>& nodes) {
  if (nodes.size() - 1 <= kMostPathsForViewers) return;
  std::vector<uint32_t> depths(nodes.size());
  for (size_t node = 1; node < nodes.size(); ++node) depths[node] = depths[nodes[node].parent] + 1;
  // The root sorts first, so this is the level of the first path that does not fit.
  std::ranges::nth_element(depths, depths.begin() + kMostPathsForViewers + 1);
  const uint32_t depth = std::max(depths[kMostPathsForViewers + 1], 2U) - 1;
  job.warn(fmt::format(
      "The export has {} call paths, and viewers get slow beyond {}. --depth {} keeps {}.",
      format_count(nodes.size() - 1), format_count(kMostPathsForViewers), depth,
      format_count(std::ranges::count_if(depths, [depth](uint32_t d) { return d <= depth; }) - 1)));
}

bool chooses_cpu(const ExportJob& job, const CpuTotals& totals) {
  const Sampling& sampling = job.catalog.sampling;
  if (job.weight == Weight::kWall || !sampling.has_samples) return false;
  if (const std::string why = why_samples_mislead(sampling, totals);
      !why.empty() && job.weight != Weight::kCpu) {
    job.warn(
        fmt::format("This shows wall time, since {}. `--weight cpu` uses the samples all the same.", why));
    return false;
  }
  if (const std::string note = coverage_note(sampling); !note.empty()) job.warn(note);
  return true;
}

std::string estimate_note_for(const ExportJob& job, const TimeSum& self_times) {
  if (!self_times.value().estimated) return {};
  if (is_timed_exactly(job.catalog)) return "Counts are exact, but some times are estimates.";
  return "Counts are exact, but the times of short calls are estimates. `calltape record --exact` times "
         "every call.";
}

std::string warn_of_waits(const ExportJob& job, const TimeSum& waits, const TimeSum& self_times) {
  if (waits.ns <= self_times.ns / 100) return {};
  std::string note = fmt::format(
      "Threads waited {} of {} for the recorder, which counts as time of whichever function was running. A "
      "larger `record --backlog` helps.",
      format_duration(waits.ns), format_duration(self_times.ns));
  job.warn(note);
  return note;
}

GraphProfile::GraphProfile(const ExportJob& job) : functions(job.catalog.functions.size()) {
  GraphSinks sinks(job.catalog);
  job.read(sinks);
  TimeSum self_times;
  for (const FunctionStatistics& function : sinks.statistics.finish()) {
    functions[function.function] = function;
    self_times.add(function.self);
  }
  edges = sinks.graph.finish();
  std::ranges::sort(edges, {},
                    [](const Edge& edge) { return std::tuple(edge.caller, edge.callee, edge.site); });
  notes = printable_problems(job);
  if (std::string note = warn_of_waits(job, sinks.waits, self_times); !note.empty())
    notes.push_back(std::move(note));
  estimate_note = estimate_note_for(job, self_times);
}

TreeProfile::TreeProfile(const ExportJob& job) {
  CallTree tree(job.catalog, {}, /*takes_samples=*/true);
  job.read(tree);
  nodes = tree.finish();
  by_cpu = chooses_cpu(job, tree.cpu());
  notes = printable_problems(job);
  for (std::string& note : tree.notes()) {
    job.warn(note);
    notes.push_back(std::move(note));
  }
  TimeSum self_times;
  for (const CallTreeNode& node : nodes) self_times.add(MeasuredTime{node.self_ns, node.is_estimate()});
  if (std::string note = by_cpu ? "" : warn_of_waits(job, tree.waits(), self_times); !note.empty())
    notes.push_back(std::move(note));
  estimate_note = estimate_note_for(job, self_times);
}

}  // namespace calltape
