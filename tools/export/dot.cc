// The call graph for Graphviz. A function is redder the more self time it has.
#include <algorithm>
#include <set>

#include "tools/export/encoding.h"
#include "tools/export/formats.h"
#include "tools/export/narrowing.h"
#include "tools/export/profiles.h"
#include "tools/text/quantities.h"
#include "tools/text/short_text.h"

namespace calltape {
namespace {

constexpr uint64_t kMostEdges = 500;

// One line of a label. Graphviz reads entities and backslashes there, and refuses very long strings.
std::string label_line(const std::string& text) {
  constexpr size_t kMostBytes = 300;
  const std::string quoted = literal(absl::StrReplaceAll(short_text(text, kMostBytes), {{"&", "&amp;"}}));
  return quoted.substr(1, quoted.size() - 2) + "\\n";
}

void write_node(const ExportJob& job, Output& out, const FunctionStatistics& function, int64_t most_self_ns) {
  const double heat = static_cast<double>(function.self.ns) / static_cast<double>(most_self_ns);
  out.print("  f{} [label=\"{}{}\\n{} total, {} self\", fillcolor=\"0.03 {:.2f} 1\"{}];\n", function.function,
            label_line(job.names.label(function.function)), count_of(function.calls, "call"),
            format_time(function.total), format_time(function.self), 0.6 * heat,
            job.catalog.functions[function.function].traced ? "" : ", style=\"filled,dashed\"");
}

void write_edge(const ExportJob& job, Output& out, const Edge& edge) {
  const bool direct = edge.site == kNone;
  out.print("  f{} -> f{} [label=\"{}{}\"{}];\n", edge.caller, edge.callee,
            label_line(edge.calls == 0 ? "began earlier" : format_count(edge.calls)),
            direct ? "" : label_line("via " + call_site_text(job.catalog.call_sites[edge.site])),
            direct ? "" : ", style=dashed");
}

// An edge can only stay if its callee's longest call does.
void advise_on_size(const ExportJob& job, const GraphProfile& profile) {
  DurationCensus census;
  uint64_t edges = 0;
  for (const Edge& edge : profile.edges) {
    if (edge.caller == kNone) continue;
    ++edges;
    census.add(profile.functions[edge.callee].max.ns);
  }
  if (edges <= kMostEdges) return;
  const DurationCensus::Choice choice = census.choose(kMostEdges);
  job.warn(
      fmt::format("The graph has {} edges, and Graphviz gets slow and hard to read beyond {}. --min-time {} "
                  "keeps at most {}.",
                  format_count(edges), kMostEdges, choice.min_time, format_count(choice.kept)));
}

}  // namespace

void write_dot(const ExportJob& job, Output& out) {
  const GraphProfile profile(job);
  advise_on_size(job, profile);

  out.print("digraph calls {{\n  label=\"{}\"", label_line(command_line(job.catalog)));
  for (const std::string& note : profile.notes) out.print("\n    + \"{}\"", label_line(note));
  const auto has_estimate = [](const FunctionStatistics& function) {
    return function.total.estimated || function.self.estimated;
  };
  if (std::ranges::any_of(profile.functions, has_estimate)) out.write("\n    + \"~ marks an estimate.\"");
  out.write(
      ";\n  rankdir=LR;\n  fontname=sans;\n  node [shape=box, style=filled, fillcolor=white, "
      "fontname=sans];\n"
      "  edge [fontname=sans, fontsize=11];\n");

  int64_t most_self_ns = 1;
  for (const FunctionStatistics& function : profile.functions)
    most_self_ns = std::max(most_self_ns, function.self.ns);
  for (const FunctionStatistics& function : profile.functions) {
    if (function.function != kNone) write_node(job, out, function, most_self_ns);
  }
  std::set<FunctionId> filtered_callers;
  for (const Edge& edge : profile.edges) {
    if (edge.caller == kNone) continue;
    if (profile.functions[edge.caller].function == kNone && filtered_callers.insert(edge.caller).second)
      out.print("  f{} [label=\"{}\", color=gray];\n", edge.caller, label_line(job.names.label(edge.caller)));
    write_edge(job, out, edge);
  }
  out.write("}\n");
}

}  // namespace calltape
