// `calltape report`: a table of counts and times per function.
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "tools/analysis/estimate_legend.h"
#include "tools/analysis/quantities.h"
#include "tools/analysis/statistics.h"
#include "tools/cli/commands.h"
#include "tools/cli/endings.h"
#include "tools/cli/named_functions.h"
#include "tools/cli/query.h"
#include "tools/cli/report_extras.h"

namespace calltape {
namespace {

constexpr const char* kReportExamples = R"(Examples:
  calltape report --sort cpu --top 20           the functions that do the work, traced or not
  calltape report --sort self --top 20          where the time went, waiting included
  calltape report --sort max --min-time 1ms     the slowest single calls
  calltape report --function handle_request     only the time under one function
  calltape report --by-thread --library-calls   each thread, with its calls to read, malloc and the like
  calltape report --histogram handle_request    how its durations are spread
  calltape report --stack                       how much stack each thread used, and where
  calltape report --suggest-rules > trace.rules what to skip, for `calltape cc --rules trace.rules`)";

enum class SortKey : uint8_t { kTotal, kSelf, kCpu, kCalls, kMedian, kP99, kMax, kName };

struct ReportOptions {
  SortKey sort = SortKey::kTotal;
  bool by_thread = false;
  size_t top = SIZE_MAX;  // Rows to show, for each thread if by thread.
  std::optional<std::string> histogram;
  bool stack = false;
  bool suggest_rules = false;
};

using Rows = std::span<const FunctionStatistics>;

int64_t sort_value(const FunctionStatistics& row, SortKey key) {
  switch (key) {
    case SortKey::kTotal:
      return row.total.ns;
    case SortKey::kSelf:
      return row.self.ns;
    case SortKey::kCpu:
      return row.cpu_ns;
    case SortKey::kCalls:
      return static_cast<int64_t>(row.calls);
    case SortKey::kMedian:
      return row.median ? row.median->ns : -1;
    case SortKey::kP99:
      return row.p99 ? row.p99->ns : -1;
    case SortKey::kMax:
      return row.max.ns;
    case SortKey::kName:
      break;
  }
  return 0;
}

void sort_rows(std::vector<FunctionStatistics>& rows, SortKey key, const DisplayNames& names) {
  std::ranges::sort(rows, [&](const FunctionStatistics& a, const FunctionStatistics& b) {
    const int64_t a_value = sort_value(a, key);
    const int64_t b_value = sort_value(b, key);
    // Rows that have nothing but CPU time go by that.
    const int64_t a_cpu = a.only_sampled && key != SortKey::kName ? a.cpu_ns : INT64_MAX;
    const int64_t b_cpu = b.only_sampled && key != SortKey::kName ? b.cpu_ns : INT64_MAX;
    return std::tie(a.thread, b_value, b_cpu, names.label(a.function), a.function) <
           std::tie(b.thread, a_value, a_cpu, names.label(b.function), b.function);
  });
}

// Sorted rows, split by thread.
std::vector<Rows> tables_of(Rows rows) {
  std::vector<Rows> tables;
  while (!rows.empty()) {
    const auto end = std::ranges::upper_bound(rows, rows.front().thread, {}, &FunctionStatistics::thread);
    tables.emplace_back(rows.begin(), end);
    rows = {end, rows.end()};
  }
  return tables;
}

Rows top_of(Rows table, size_t count) { return table.first(std::min(count, table.size())); }

// The row's times in the order of the columns.
auto times_of(const FunctionStatistics& row) {
  using Column = std::pair<std::string_view, std::optional<MeasuredTime>>;
  return std::array{Column{"total_ns", row.total}, Column{"self_ns", row.self},
                    Column{"median_ns", row.median}, Column{"p99_ns", row.p99}, Column{"max_ns", row.max}};
}

uint64_t waited_ns(const Query& query) {
  uint64_t sum = 0;
  for (const ThreadId id : query.selection().threads()) sum += query.catalog().threads[id].waited_ns;
  return sum;
}

void write_row(const Query& query, const FunctionStatistics& row, JsonWriter& json) {
  json.begin_row();
  query.write_function(json, row.function);
  if (row.thread != kNone) query.write_thread(json, row.thread);
  json.field("calls", row.calls);
  const auto times = times_of(row);
  for (const auto& [key, time] : times) json.field(key, time ? std::optional(time->ns) : std::nullopt);
  if (query.catalog().sampling.has_samples) json.field("cpu_ns", row.cpu_ns);
  json.field("max_begin_ns", row.max_begin_ns);
  json.field("unfinished_calls", row.unfinished_calls);
  json.field("estimated_calls", row.estimated_calls);
  json.begin_array("estimates");
  for (const auto& [key, time] : times) {
    if (time && time->estimated) json.value(key);
  }
  json.end_array();
  json.end_object();
}

void write_json(const Query& query, Rows rows, size_t top, const CpuTotals& cpu) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  json.begin_array("functions");
  for (const Rows table : tables_of(rows)) {
    for (const FunctionStatistics& row : top_of(table, top)) {
      write_row(query, row, json);
      write_output_if_full(out);
    }
  }
  json.end_array();
  write_processes(query, json);
  json.field("waited_ns", waited_ns(query));
  query.write_samples(json, cpu);
  query.finish_json(json, out);
}

class TextReport {
 public:
  // Without `cpu` there is no such column.
  TextReport(const Query& query, size_t top, std::optional<CpuTotals> cpu)
      : query_(query), painter_(query.painter()), top_(top), cpu_(cpu) {}

  void print(Rows rows) {
    print_endings(query_, out_);
    for (const Rows table : tables_of(rows)) print_table(table);
    if (rows.empty()) out_ += "No calls.\n";
    std::string notes;
    if (any_estimate_) notes += estimate_legend(query_.catalog());
    if (cpu_) notes += cpu_notes(*cpu_);
    if (any_partial_)
      notes += "A function with 0 calls was entered before the tape or the time range began.\n";
    if (const uint64_t ns = waited_ns(query_); ns > 0) {
      notes += fmt::format(
          "Threads waited {} for the recorder, and times include that. A larger --backlog helps.\n",
          format_duration(static_cast<int64_t>(ns)));
    }
    if (!notes.empty()) out_ += '\n';
    painter_.paint(out_, Style::kFaint, notes);
    write_output(out_);
  }

 private:
  static constexpr size_t kShareWidth = 7;

  [[nodiscard]] std::string cpu_notes(const CpuTotals& cpu) const {
    const Sampling& sampling = query_.catalog().sampling;
    std::string notes = fmt::format("cpu is time in the function's own code, from {}. Hooks took {} more.\n",
                                    count_of(cpu.samples, "sample"), format_duration(cpu.hooks_ns));
    for (const std::string& note : {rate_note(sampling, cpu), coverage_note(sampling)}) {
      if (!note.empty()) notes += note + '\n';
    }
    return notes;
  }

  void print_table(Rows table) {
    uint64_t calls = 0;
    size_t functions = 0;
    TimeSum self;
    int64_t cpu_ns = 0;
    for (const FunctionStatistics& row : table) {
      functions += row.only_sampled ? 0 : 1;
      cpu_ns += row.cpu_ns;
      calls += row.calls;
      self.add(row.self);
    }
    const ThreadId thread = table.front().thread;
    if (thread != kNone) {
      out_ += '\n';
      painter_.paint(out_, Style::kHeading, query_.describe_thread(thread));
      out_ += ": ";
    }
    out_ +=
        fmt::format("{} of {}, {} in all{}\n", count_of(calls, "call"), count_of(functions, "function"),
                    format_duration(self.ns), cpu_ ? ", " + format_duration(cpu_ns) + " of CPU time" : "");
    if (thread == kNone) out_ += '\n';

    const size_t calls_width = std::max<size_t>(format_count(calls).size(), 5);
    const std::string cpu_headings =
        cpu_ ? fmt::format(" {:>{}}{:>{}}", "cpu", Painter::kTimeWidth, "cpu%", kShareWidth) : "";
    painter_.paint(out_, Style::kHeading,
                   fmt::format("{0:>{1}} {2:>{3}} {4:>{3}} {5:>{6}}{10} {7:>{3}} {8:>{3}} {9:>{3}}  function",
                               "calls", calls_width, "total", Painter::kTimeWidth, "self", "self%",
                               kShareWidth - 1, "median", "p99", "max", cpu_headings));
    out_ += '\n';
    for (const FunctionStatistics& row : top_of(table, top_)) print_row(row, calls_width, self.ns, cpu_ns);
    if (table.size() > top_) {
      painter_.paint(out_, Style::kFaint, fmt::format("... and {} more", format_count(table.size() - top_)));
      out_ += '\n';
    }
  }

  void print_row(const FunctionStatistics& row, size_t calls_width, int64_t all_self_ns, int64_t all_cpu_ns) {
    const auto traced = [&](MeasuredTime time) {
      return row.only_sampled ? std::nullopt : std::optional(time);
    };
    painter_.cell(out_, row.only_sampled ? Style::kFaint : Style::kPlain,
                  row.only_sampled ? "-" : format_count(row.calls), calls_width);
    print_time(traced(row.total));
    print_time_and_share(traced(row.self), all_self_ns);
    if (cpu_)
      print_time_and_share(row.cpu_ns != 0 ? std::optional(MeasuredTime{row.cpu_ns}) : std::nullopt,
                           all_cpu_ns);
    print_time(row.median);
    print_time(row.p99);
    print_time(traced(row.max));
    out_ += "  ";
    out_ += query_.names().label(row.function);
    query_.print_place(out_, row.function);
    if (row.unfinished_calls > 0)
      out_ += fmt::format("  ({} unfinished)", format_count(row.unfinished_calls));
    out_ += '\n';
    any_partial_ = any_partial_ || (row.calls == 0 && row.thread == kNone && !row.only_sampled);
    write_output_if_full(out_);
  }

  void print_time_and_share(std::optional<MeasuredTime> time, int64_t all_ns) {
    print_time(time);
    if (!time) return painter_.cell(out_, Style::kFaint, "-", kShareWidth);
    const double share = all_ns > 0 ? static_cast<double>(time->ns) / static_cast<double>(all_ns) : 0;
    painter_.cell(out_, share >= 0.1 ? Style::kHeading : Style::kPlain, fmt::format("{:.1f}%", share * 100),
                  kShareWidth);
  }

  void print_time(std::optional<MeasuredTime> time) {
    out_ += ' ';
    if (time) {
      painter_.time_cell(out_, *time);
      any_estimate_ = any_estimate_ || time->estimated;
    } else {
      painter_.cell(out_, Style::kFaint, "-", Painter::kTimeWidth);
    }
  }

  const Query& query_;
  const Painter& painter_;
  size_t top_;
  std::optional<CpuTotals> cpu_;
  std::string out_;
  bool any_estimate_ = false;
  bool any_partial_ = false;
};

void show_statistics(Query& query, const ViewOptions& options, const ReportOptions& report) {
  if (report.sort == SortKey::kCpu) require_samples(query.catalog().sampling, "--sort cpu");
  const std::vector<FunctionId> named =
      report.histogram ? functions_named(query, *report.histogram) : std::vector<FunctionId>();
  Statistics statistics(query.catalog(), {.by_thread = report.by_thread,
                                          .untraced_rows = options.library_calls,
                                          .unfinished_durations = !report.histogram,
                                          .samples = !report.histogram});
  query.read(statistics);
  std::vector<FunctionStatistics> rows = statistics.finish();
  // A handful of samples would only add rows that differ in each run.
  constexpr uint64_t kTellingSamples = 20;
  const CpuTotals& cpu = statistics.cpu();
  const bool shows_cpu = cpu.samples >= kTellingSamples || report.sort == SortKey::kCpu;
  if (!shows_cpu) std::erase_if(rows, std::mem_fn(&FunctionStatistics::only_sampled));
  sort_rows(rows, report.sort, query.names());
  if (report.histogram) {
    std::erase_if(rows, [&](const FunctionStatistics& row) {
      return row.calls == 0 || !std::ranges::binary_search(named, row.function);
    });
    show_histograms(query, top_of(rows, report.top), options.json);
  } else if (options.json) {
    write_json(query, rows, report.top, cpu);
  } else {
    TextReport(query, report.top, shows_cpu ? std::optional(cpu) : std::nullopt).print(rows);
  }
}

void show_report(ViewOptions options, const ReportOptions& report) {
  if (std::ranges::count(std::array{report.histogram.has_value(), report.stack, report.suggest_rules}, true) >
      1)
    throw UsageError("give only one of --histogram, --stack and --suggest-rules");
  // So that the pattern may name a function such as `read`.
  if (report.histogram) options.library_calls = true;
  Query::run(options, Untraced::kNone, [&](Query& query) {
    if (report.stack) {
      show_stack_use(query, report.top, options.json);
    } else if (report.suggest_rules) {
      show_suggested_rules(query, report.top, options.json);
    } else {
      show_statistics(query, options, report);
    }
  });
}

}  // namespace

void declare_report(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  const auto options = std::make_shared<ReportOptions>();
  declare_tapes(command, *view);
  declare_style(command, *view);
  command.choice("-s,--sort", "KEY", options->sort,
                 {{"total", SortKey::kTotal},
                  {"self", SortKey::kSelf},
                  {"cpu", SortKey::kCpu},
                  {"calls", SortKey::kCalls},
                  {"median", SortKey::kMedian},
                  {"p99", SortKey::kP99},
                  {"max", SortKey::kMax},
                  {"name", SortKey::kName}},
                 "Sort by");
  command.parsed("--top", "N", options->top, parse_count,
                 "Show only the first N rows of each table, or N rules");
  command.flag("--by-thread", options->by_thread, "Show a table for each thread");
  command.group("In place of the table");
  command.option(
      "--histogram", "PAT", [=](const std::string& pattern) { options->histogram = pattern; },
      "Show how the durations of these functions are spread");
  command.flag("--stack", options->stack, "Show each thread's deepest use of its stack");
  command.flag("--suggest-rules", options->suggest_rules, "Print rules that make tracing cheaper");
  declare_filters(command, *view, kReportExamples);
  command.action = [=] {
    show_report(*view, *options);
    return 0;
  };
}

}  // namespace calltape
