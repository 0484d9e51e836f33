#include "tools/page/page_data.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "tools/page/sources.h"
#include "tools/text/estimate_legend.h"
#include "tools/text/json_writer.h"
#include "tools/text/safe_text.h"
#include "tools/text/short_text.h"

namespace calltape {
namespace {

// Full names of templates can be very long. Each gets an equal share of this.
constexpr size_t kFullNameBytes = 4'000'000;

std::string shown(std::string_view bytes) { return short_text(printable(bytes)); }

// Numbers the ids that the page uses, in the order of their first use.
class Numbering {
 public:
  explicit Numbering(size_t id_count) : numbers_(id_count, kNone) {}

  // -1 for kNone.
  int64_t operator()(uint32_t id) {
    if (id == kNone) return -1;
    if (numbers_[id] == kNone) {
      numbers_[id] = ids_.size();
      ids_.push_back(id);
    }
    return numbers_[id];
  }
  [[nodiscard]] const std::vector<uint32_t>& ids() const { return ids_; }

 private:
  std::vector<uint32_t> numbers_;
  std::vector<uint32_t> ids_;
};

const Track* track_of(const std::vector<Track>& tracks, ThreadId thread) {
  const auto track = std::ranges::lower_bound(tracks, thread, {}, &Track::owner);
  return track != tracks.end() && track->owner == thread ? &*track : nullptr;
}

// Those without calls come last.
std::vector<ThreadId> threads_by_start(const std::vector<ThreadTimeline>& timelines) {
  std::vector<ThreadId> ids(timelines.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids, {}, [&](ThreadId id) {
    return std::tuple(timelines[id].all_spans == 0, timelines[id].first_ns, id);
  });
  return ids;
}

// The filters as options, since a page that is passed on does not show the command that made it.
std::string describe_filters(const FilterOptions& filters) {
  std::vector<std::string> options;
  for (const auto& [option, words] : {std::pair{"--function", &filters.functions},
                                      {"--where", &filters.value_tests},
                                      {"--hide", &filters.hidden},
                                      {"--thread", &filters.threads}}) {
    for (const std::string& word : *words) options.push_back(fmt::format("{} '{}'", option, word));
  }
  const FilterOptions all;
  const auto instant = [](int64_t ns, int64_t open) { return ns == open ? "" : format_instant(ns); };
  if (filters.depth != all.depth) options.push_back(fmt::format("--depth {}", filters.depth));
  if (filters.min_time_ns != 0) {
    options.push_back("--min-time " + absl::StrReplaceAll(format_duration(filters.min_time_ns), {{" ", ""}}));
  }
  if (filters.range != all.range) {
    options.push_back(fmt::format("--time {}..{}", instant(filters.range.from_ns, all.range.from_ns),
                                  instant(filters.range.to_ns, all.range.to_ns)));
  }
  if (filters.no_library) options.emplace_back("--no-library");
  return printable(fmt::to_string(fmt::join(options, " ")));
}

class DataWriter {
 public:
  DataWriter(const ExportJob& job, const Findings& findings, std::string& out)
      : job_(job),
        catalog_(job.catalog),
        findings_(findings),
        json_(out),
        functions_(catalog_.functions.size()),
        sites_(catalog_.call_sites.size()),
        threads_(threads_by_start(findings.threads)),
        left_out_(findings.left_out) {}

  // Each part refers only to those after it, which then know what is in use.
  void write() {
    std::vector<FunctionStatistics> rows = findings_.functions;
    std::ranges::sort(rows, std::greater(), [](const FunctionStatistics& row) { return row.total.ns; });
    for (const FunctionStatistics& row : rows) functions_(row.function);
    json_.begin_object();
    write_threads();
    write_counters();
    write_flame();
    write_edges();
    const Sources sources = find_sources();
    write_sites();
    write_functions(rows, sources);
    write_files(sources);
    write_run();
    json_.end_object();
  }

 private:
  // Names its columns once, and then lists the cells of all rows.
  void begin_table(std::string_view name, const std::vector<std::string>& columns) {
    json_.key(name);
    json_.begin_object();
    json_.field("columns", columns);
    json_.begin_array("cells");
  }
  void cells(const auto&... values) { (json_.value(values), ...); }
  void end_table() {
    json_.end_array();
    json_.end_object();
  }

  size_t file_number(const std::string& path) {
    const auto [entry, added] = file_numbers_.try_emplace(path, files_.size());
    if (added) files_.push_back(path);
    return entry->second;
  }

  void cover(int64_t from_ns, int64_t to_ns) {
    from_ns_ = std::min(from_ns_, from_ns);
    to_ns_ = std::max(to_ns_, to_ns);
  }

  void write_track(std::string_view name, const Track* track, const std::vector<std::string>& more_columns,
                   auto write_more) {
    if (track == nullptr) return;
    std::vector<std::string> columns = {"from", "to", "count"};
    columns.insert(columns.end(), more_columns.begin(), more_columns.end());
    begin_table(name, columns);
    for (const TrackPoint& point : track->points) {
      cover(point.first_ns, point.last_ns);
      cells(point.first_ns, point.last_ns, point.count);
      write_more(point);
    }
    end_table();
  }

  // A span's start and ordinal count from those of the one before.
  void write_spans(const ThreadTimeline& timeline) {
    begin_table("spans", {"fn", "depth", "delay", "length", "skipped", "inside", "flags"});
    int64_t opened_ns = 0;
    uint64_t next_ordinal = 0;
    for (const Span& span : timeline.spans) {
      const unsigned flags = static_cast<unsigned>(span.estimated) |
                             static_cast<unsigned>(span.slowest) << 1U |
                             static_cast<unsigned>(span.start) << 2U | static_cast<unsigned>(span.end) << 4U;
      cells(functions_(span.function), span.depth, span.opened_ns - opened_ns, span.length_ns(),
            span.ordinal - next_ordinal, span.inside, flags);
      opened_ns = span.opened_ns;
      next_ordinal = span.ordinal + 1;
    }
    end_table();
    if (timeline.values.empty()) return;
    begin_table("values", {"span", "text"});
    for (size_t index = 0; index < timeline.spans.size(); ++index) {
      const auto text = timeline.values.find(timeline.spans[index].ordinal);
      if (text != timeline.values.end()) cells(index, text->second);
    }
    end_table();
  }

  void write_threads() {
    json_.begin_array("threads");
    for (const ThreadId id : threads_) {
      const Thread& thread = catalog_.threads[id];
      const ThreadTimeline& timeline = findings_.threads[id];
      const Track* marks = track_of(findings_.marks, id);
      const Track* gaps = track_of(findings_.gaps, id);
      if (timeline.all_spans == 0 && marks == nullptr && gaps == nullptr) continue;
      if (timeline.all_spans > 0) cover(timeline.first_ns, timeline.last_ns);
      json_.begin_row();
      json_.field("name", shown(thread.name));
      json_.field("tid", thread.tid);
      json_.field("pid", catalog_.processes[thread.process].pid);
      json_.field("first", timeline.first_ns);
      json_.field("last", timeline.last_ns);
      json_.field("all_spans", timeline.all_spans);
      write_spans(timeline);
      write_track("marks", marks, {"text"}, [&](const TrackPoint& point) { cells(point.text); });
      const auto write_sum = [&](const TrackPoint& point) { cells(point.sum); };
      write_track("gaps", gaps, {"sum"}, write_sum);
      write_track("pauses", track_of(findings_.pauses, id), {"sum"}, write_sum);
      write_track("waits", track_of(findings_.waits, id), {"sum"}, write_sum);
      for (const CpuState state : kOffCpuStates)
        write_track(name_of(state), track_of(findings_.off_cpu[index_of(state)], id), {"sum"}, write_sum);
      json_.end_object();
    }
    json_.end_array();
  }

  void write_counters() {
    json_.begin_array("counters");
    for (const Track& counter : findings_.counters) {
      json_.begin_row();
      json_.field("name", shown(counter.name));
      json_.field("pid", catalog_.processes[counter.owner].pid);
      write_track("points", &counter, {"value", "low", "high"},
                  [&](const TrackPoint& point) { cells(point.value, point.low, point.high); });
      json_.end_object();
    }
    json_.end_array();
  }

  void write_flame() {
    json_.field("cut_paths_name", std::string_view(kCutPathsName));
    json_.field("flame_by_cpu", findings_.by_cpu);
    write_paths("flame", findings_.paths);
    if (!findings_.cpu_paths.empty()) write_paths("cpu_flame", findings_.cpu_paths);
  }

  void write_paths(std::string_view name, const std::vector<CallTreeNode>& paths) {
    begin_table(name, {"fn", "parent", "calls", "total", "self", "estimated"});
    for (const CallTreeNode& node : paths) {
      cells(functions_(node.function), node.parent, node.calls, node.total_ns, node.self_ns,
            static_cast<int>(node.is_estimate()));
    }
    end_table();
  }

  void write_edges() {
    json_.field("has_all_edges", findings_.has_all_edges);
    begin_table("edges", {"caller", "callee", "site", "calls", "time", "estimated"});
    for (const Edge& edge : findings_.edges) {
      const int64_t caller = functions_(edge.caller);
      cells(caller, functions_(edge.callee), sites_(edge.site), edge.calls, edge.time.ns,
            static_cast<int>(edge.time.value().estimated));
    }
    end_table();
  }

  Sources find_sources() {
    if (job_.no_source) {
      left_out_.emplace_back("Source lines, since it was exported with `--no-source`.");
      return read_sources(catalog_, {}, {});
    }
    Sources sources = read_sources(catalog_, functions_.ids(), sites_.ids(), job_.source_folders);
    if (sources.functions_not_found > 0) {
      const std::string example =
          sources.missing_file.empty() ? "" : ", as in " + shown(sources.missing_file) + ",";
      left_out_.push_back(
          fmt::format("The source of {}{} was not found. `--source-dir DIR` names its folder.",
                      count_of(sources.functions_not_found, "function"), example));
      if (!example.empty()) job_.warn(left_out_.back());
    }
    if (sources.functions_over_budget > 0) {
      left_out_.push_back(
          fmt::format("It lacks the source of the {} with the least time. `--function NAME` shows it.",
                      count_of(sources.functions_over_budget, "function")));
    }
    return sources;
  }

  void write_sites() {
    begin_table("sites", {"via", "file", "line", "callback"});
    for (const CallSiteId id : sites_.ids()) {
      const CallSite& site = catalog_.call_sites[id];
      cells(shown(site.via), file_number(site.file), site.line, site.callback);
    }
    end_table();
  }

  void write_figures(const FunctionStatistics* row) {
    cells(row != nullptr ? row->cpu_ns : 0);
    if (row != nullptr && row->only_sampled) row = nullptr;
    std::array<std::optional<MeasuredTime>, 5> times;
    if (row != nullptr) times = {row->total, row->self, row->median, row->p99, row->max};
    unsigned estimates = 0;
    for (size_t column = 0; column < times.size(); ++column) {
      cells(times[column] ? std::optional(times[column]->ns) : std::nullopt);
      if (times[column] && times[column]->estimated) estimates |= 1U << column;
    }
    cells(estimates);
    row != nullptr ? cells(row->calls, row->unfinished_calls) : cells(std::nullopt, 0);
  }

  // Those with a row of statistics come first.
  void write_functions(const std::vector<FunctionStatistics>& rows, const Sources& sources) {
    begin_table("functions", {"name", "full_name", "traced", "file", "line", "first_line", "last_line", "cpu",
                              "total", "self", "median", "p99", "max", "estimates", "calls", "unfinished"});
    const std::vector<FunctionId>& ids = functions_.ids();
    for (size_t number = 0; number < ids.size(); ++number) {
      const FunctionId id = ids[number];
      const Function& function = catalog_.functions[id];
      const bool is_shortened = function.name != job_.names.name(id);
      cells(short_text(job_.names.label(id), std::max<size_t>(kFullNameBytes / ids.size(), 400)),
            is_shortened ? short_text(printable(function.name), kFullNameBytes / ids.size()) : "",
            static_cast<int>(function.traced), file_number(function.file), function.line,
            sources.of_function[id].first, sources.of_function[id].last);
      write_figures(number < rows.size() ? &rows[number] : nullptr);
    }
    end_table();
  }

  void write_files(const Sources& sources) {
    json_.begin_array("files");
    for (const std::string& path : files_) {
      json_.begin_row();
      json_.field("path", printable(path));
      if (const auto source = sources.files.find(path); source != sources.files.end()) {
        json_.field("changed", source->second.changed);
        begin_table("lines", {"number", "text"});
        for (const auto& [number, text] : source->second.lines) cells(number, text);
        end_table();
      }
      json_.end_object();
    }
    json_.end_array();
  }

  void write_printable(std::string_view name, const std::vector<std::string>& strings) {
    json_.begin_array(name);
    for (const std::string& text : strings) json_.value(printable(text));
    json_.end_array();
  }

  void write_run() {
    const std::vector<Process>& processes = catalog_.processes;
    const ProcessId first = threads_.empty() ? 0 : catalog_.threads[threads_.front()].process;
    write_printable("command", processes.empty() ? std::vector<std::string>() : processes[first].command);
    json_.field("processes", processes.size());
    json_.field("exact", is_timed_exactly(catalog_));
    json_.field("start_unix_ms", catalog_.start_unix_ns / 1'000'000);
    json_.field("duration", catalog_.duration_ns);
    json_.field("from", std::min(from_ns_, to_ns_));
    json_.field("to", to_ns_);
    json_.field("filters", describe_filters(job_.filters));
    begin_table("endings", {"text", "failed"});
    for (const auto& [text, failed] : job_.endings()) cells(printable(text), failed);
    end_table();
    write_printable("problems", job_.problems());
    write_printable("left_out", left_out_);
  }

  const ExportJob& job_;
  const Catalog& catalog_;
  const Findings& findings_;
  JsonWriter json_;
  Numbering functions_;
  Numbering sites_;
  std::vector<ThreadId> threads_;
  std::vector<std::string> files_;
  absl::flat_hash_map<std::string, size_t> file_numbers_;
  std::vector<std::string> left_out_;
  int64_t from_ns_ = INT64_MAX;  // Of all that the timeline shows.
  int64_t to_ns_ = 0;
};

}  // namespace

std::string page_data(const ExportJob& job, const Findings& findings) {
  std::string out;
  DataWriter(job, findings, out).write();
  return out;
}

}  // namespace calltape
