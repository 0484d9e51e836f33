#include "tools/views/report.h"

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "tools/views/named_functions.h"
#include "tools/views/views.h"

namespace calltape {
namespace {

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
    show_histograms(query, std::span(rows).first(std::min(report.top, rows.size())), options.json);
  } else if (options.json) {
    write_report_table(query, rows, report.top, cpu);
  } else {
    print_report_table(query, rows, report.top, shows_cpu ? std::optional(cpu) : std::nullopt);
  }
}

}  // namespace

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

}  // namespace calltape
