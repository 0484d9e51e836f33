// The table of counts and times per function.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "tools/text/estimate_legend.h"
#include "tools/text/quantities.h"
#include "tools/views/endings.h"
#include "tools/views/report.h"

namespace calltape {
namespace {

using Rows = std::span<const FunctionStatistics>;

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

class TextReport {
 public:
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

}  // namespace

void print_report_table(const Query& query, Rows rows, size_t top, std::optional<CpuTotals> cpu) {
  TextReport(query, top, cpu).print(rows);
}

void write_report_table(const Query& query, Rows rows, size_t top, const CpuTotals& cpu) {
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

}  // namespace calltape
