#include "tools/page/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "tools/export/profiles.h"

namespace calltape {
namespace {

constexpr size_t kMostPaths = 40'000;
constexpr size_t kMostEdges = 150'000;
constexpr size_t kMostValueBytes = 3'000'000;
constexpr size_t kMostMarks = 10'000;
constexpr size_t kMostCounterPoints = 20'000;
constexpr size_t kMostCounters = 1000;
constexpr size_t kMostInterruptions = 5000;

// The analyses come in two halves of about equal work, each with a reading of its own. They are members, so
// that one virtual call reaches them all.
class CallAnalyses final : public CallSink {
 public:
  explicit CallAnalyses(const Catalog& catalog) : graph(catalog), timeline(catalog) {}

  void open(const Call& call) override {
    graph.open(call);
    timeline.open(call);
  }
  void close(const Call& call) override {
    graph.close(call);
    timeline.close(call);
  }
  void leaf(const Call& call) override {
    graph.leaf(call);
    timeline.leaf(call);
  }
  void thread_ended(ThreadId thread) override { graph.thread_ended(thread); }

  CallGraph graph;
  Timeline timeline;
};

class OtherAnalyses final : public CallSink {
 public:
  explicit OtherAnalyses(const ExportJob& job)
      : statistics(job.catalog, {.untraced_rows = job.library_calls, .samples = true}),
        tree(job.catalog, {}, /*takes_samples=*/true),
        catalog_(job.catalog) {}

  void open(const Call& call) override {
    each([&](auto& sink) { sink.open(call); });
  }
  void close(const Call& call) override {
    each([&](auto& sink) { sink.close(call); });
  }
  void leaf(const Call& call) override {
    each([&](auto& sink) { sink.leaf(call); });
  }
  void abandon(const Call& call) override {
    each([&](auto& sink) { sink.abandon(call); });
  }
  void thread_ended(ThreadId thread) override {
    each([&](auto& sink) { sink.thread_ended(thread); });
  }
  [[nodiscard]] bool takes_samples() const override { return true; }
  void sample(const CpuSample& sample) override {
    statistics.sample(sample);
    tree.sample(sample);
  }
  void waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) override {
    waits.add(thread, {}, {time_ns - std::min(duration_ns, time_ns), time_ns}, duration_ns);
  }
  void gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) override {
    gaps.add(thread, {}, {time_ns, time_ns}, lost_events);
  }
  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override {
    pauses.add(thread, {}, {from_ns, to_ns}, to_ns - from_ns);
  }
  void mark(ThreadId thread, int64_t time_ns, std::string_view text) override {
    marks.add(thread, {}, {time_ns, time_ns}, 0, text);
  }
  void counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) override {
    counters.add(catalog_.threads[thread].process, name, {time_ns, time_ns}, value);
  }

  Statistics statistics;
  CallTree tree;
  Tracks counters{kMostCounterPoints, kMostCounters};
  Tracks marks{kMostMarks};
  Tracks gaps{kMostInterruptions};
  Tracks pauses{kMostInterruptions};
  Tracks waits{kMostInterruptions};

 private:
  void each(auto step) {
    step(statistics);
    step(tree);
  }

  const Catalog& catalog_;
};

void add_time_off_cpu(const ExportJob& job, Findings& findings) {
  std::vector<Tracks> tracks(kOffCpuStates.size(), Tracks(kMostInterruptions));
  for (ThreadId id = 0; id < findings.threads.size(); ++id) {
    const ThreadTimeline& thread = findings.threads[id];
    job.for_each_span_off_cpu(id, {thread.first_ns, thread.last_ns}, [&](const OffCpuSpan& span) {
      tracks[index_of(span.state)].add(id, {}, {span.from_ns, span.to_ns}, span.to_ns - span.from_ns);
    });
  }
  std::ranges::transform(tracks, findings.off_cpu.begin(), &Tracks::finish);
}

void add_cpu_paths(const ExportJob& job, const std::vector<CallTreeNode>& tree, const CpuTotals& cpu,
                   Findings& findings) {
  findings.by_cpu = chooses_cpu(job, cpu) && cpu.samples != 0;
  if (cpu.samples == 0) return;
  findings.cpu_paths = longest_paths(weighed_by_cpu(tree), kMostPaths);
  findings.cpu_paths.erase(std::ranges::find(findings.cpu_paths, 0, &CallTreeNode::total_ns),
                           findings.cpu_paths.end());
  findings.left_out.push_back(fmt::format("CPU times come from {}, and leave out {} in hooks.",
                                          count_of(cpu.samples, "sample"), format_duration(cpu.hooks_ns)));
  if (std::string note = coverage_note(job.catalog.sampling); !note.empty())
    findings.left_out.push_back(std::move(note));
}

void note_calls_left_out(Findings& findings) {
  uint64_t shown = 0;
  uint64_t all = 0;
  for (const ThreadTimeline& thread : findings.threads) {
    shown += thread.spans.size();
    all += thread.all_spans;
  }
  if (shown == all) return;
  findings.left_out.push_back(fmt::format(
      "The timeline shows {} of {}: those that were open at evenly spaced instants, the slowest of each "
      "function with its surroundings, and the last of each thread. A dotted line stands for the rest. To "
      "see "
      "more, export with `--time FROM..TO`, `--thread ID`, `--function NAME` or `--min-time TIME`. The table "
      "counts every call.",
      format_count(shown), count_of(all, "call")));
}

// Keeps the values of every slowest call, and then those of the longest calls.
void limit_values(Findings& findings) {
  struct Candidate {
    int64_t length_ns;
    ThreadTimeline* thread;
    uint64_t ordinal;
  };
  std::vector<Candidate> candidates;
  for (ThreadTimeline& thread : findings.threads) {
    for (const Span& span : thread.spans) {
      if (span.values != kNone && !span.slowest)
        candidates.push_back({span.length_ns(), &thread, span.ordinal});
    }
  }
  std::ranges::sort(candidates, std::greater(), &Candidate::length_ns);
  size_t bytes = 0;
  size_t dropped = 0;
  for (const Candidate& candidate : candidates) {
    bytes += candidate.thread->values.at(candidate.ordinal).size();
    if (bytes > kMostValueBytes) dropped += candidate.thread->values.erase(candidate.ordinal);
  }
  if (dropped == 0) return;
  findings.left_out.push_back(
      fmt::format("The timeline lacks the values of its {} shortest calls. `--time` or `--where` shows them.",
                  format_count(dropped)));
}

void limit_edges(Findings& findings) {
  std::vector<Edge>& edges = findings.edges;
  if (edges.size() <= kMostEdges) return;
  findings.left_out.push_back(fmt::format(
      "Callers, callees and targets come from {} of {} pairs of functions: first the indirect ones, "
      "then those with the most calls. `calltape graph` lists them all.",
      format_count(kMostEdges), format_count(edges.size())));
  std::ranges::sort(edges, std::greater(), [](const Edge& edge) {
    return std::tuple(edge.site != kNone, edge.calls, edge.time.ns);
  });
  edges.resize(kMostEdges);
  findings.has_all_edges = false;
}

void note_merged(Findings& findings, const std::vector<Track>& tracks, std::string_view what) {
  uint64_t points = 0;
  uint64_t events = 0;
  for (const Track& track : tracks) {
    points += track.points.size();
    for (const TrackPoint& point : track.points) events += point.count;
  }
  if (points == events) return;
  findings.left_out.push_back(fmt::format("The timeline merges {} {} into {}. `--time` shows them apart.",
                                          format_count(events), what, format_count(points)));
}

}  // namespace

std::vector<CallTreeNode> longest_paths(const std::vector<CallTreeNode>& tree, size_t count) {
  std::vector<uint32_t> order(tree.size());
  std::iota(order.begin(), order.end(), 0);
  // No node is longer than its parent, unless a damaged tape made a sum wrap around.
  std::vector<int64_t> lengths(tree.size(), INT64_MAX);
  for (size_t id = 1; id < tree.size(); ++id)
    lengths[id] = std::min(tree[id].total_ns, lengths[tree[id].parent]);
  std::ranges::sort(
      order, [&](uint32_t a, uint32_t b) { return std::tie(lengths[b], a) < std::tie(lengths[a], b); });
  order.resize(std::min(count, order.size()));

  std::vector<uint32_t> new_ids(tree.size());
  std::vector<CallTreeNode> paths;
  for (const uint32_t id : order) {
    new_ids[id] = paths.size();
    paths.push_back(tree[id]);
    paths.back().parent = new_ids[tree[id].parent];
  }
  return paths;
}

Findings gather_findings(const ExportJob& job) {
  OtherAnalyses analyses(job);
  CallAnalyses of_calls(job.catalog);
  job.read_both(analyses, of_calls);
  const std::vector<CallTreeNode> tree = analyses.tree.finish();
  Findings findings = {.functions = analyses.statistics.finish(),
                       .edges = of_calls.graph.finish(),
                       .paths = longest_paths(tree, kMostPaths),
                       .threads = of_calls.timeline.finish(),
                       .counters = analyses.counters.finish(),
                       .marks = analyses.marks.finish(),
                       .gaps = analyses.gaps.finish(),
                       .pauses = analyses.pauses.finish(),
                       .waits = analyses.waits.finish(),
                       .left_out = {}};
  add_time_off_cpu(job, findings);
  add_cpu_paths(job, tree, analyses.tree.cpu(), findings);
  note_calls_left_out(findings);
  limit_values(findings);
  note_merged(findings, findings.marks, "marks");
  note_merged(findings, findings.counters, "values of counters");
  if (const uint64_t count = analyses.counters.events_left_out(); count > 0) {
    findings.left_out.push_back(fmt::format(
        "It shows the first {} counters, and lacks {} of others. `--time` or `--thread` shows them.",
        format_count(kMostCounters), count_of(count, "value")));
  }
  if (tree.size() > kMostPaths) {
    findings.left_out.push_back(fmt::format(
        "The flame graph shows the {} longest of {} paths. `--function NAME` shows those under one "
        "function.",
        format_count(kMostPaths), format_count(tree.size())));
  }
  std::ranges::move(analyses.tree.notes(), std::back_inserter(findings.left_out));
  limit_edges(findings);
  return findings;
}

}  // namespace calltape
