// `calltape report --histogram`.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "tools/text/estimate_legend.h"
#include "tools/text/quantities.h"
#include "tools/views/report.h"

namespace calltape {
namespace {

constexpr size_t kMostBins = 24;

struct Percentile {
  double percent;
  std::string_view label;
  std::string_view key;
};
constexpr std::array kPercentiles = {Percentile{50, "median", "median_ns"}, Percentile{90, "p90", "p90_ns"},
                                     Percentile{99, "p99", "p99_ns"}, Percentile{99.9, "p99.9", "p999_ns"}};

void write_histogram(const Query& query, const FunctionStatistics& row, JsonWriter& json) {
  query.write_function(json, row.function);
  if (row.thread != kNone) query.write_thread(json, row.thread);
  json.field("calls", row.calls);
  json.field("estimated_calls", row.estimated_calls);
  json.field("unfinished_calls", row.unfinished_calls);
  for (const Percentile& percentile : kPercentiles)
    json.field(percentile.key, row.percentile(percentile.percent).value_or(row.max).ns);
  json.field("max_ns", row.max.ns);
  json.field("max_begin_ns", row.max_begin_ns);
  write_rows(json, "bins", row.durations->coarse_bins(kMostBins), [&](const Histogram::Bin& bin) {
    json.field("from_ns", bin.from_ns);
    json.field("to_ns", bin.to_ns);
    json.field("calls", bin.count);
    json.field("estimated_calls", bin.estimated);
  });
}

void print_histogram(const Query& query, const FunctionStatistics& row, std::string& out) {
  constexpr double kBarWidth = 40;
  const Painter& painter = query.painter();
  painter.paint(out, Style::kHeading, query.names().label(row.function));
  out += "  " + count_of(row.calls, "call");
  if (row.unfinished_calls > 0)
    out += fmt::format(" ({} unfinished, and in no bin)", format_count(row.unfinished_calls));
  if (row.thread != kNone) out += " on " + query.describe_thread(row.thread);
  query.print_place(out, row.function);
  out += '\n';
  for (const Percentile& percentile : kPercentiles)
    out += fmt::format("{} {}, ", percentile.label,
                       format_time(row.percentile(percentile.percent).value_or(row.max)));
  out += fmt::format("max {} at {}\n\n", format_time(row.max), format_instant(row.max_begin_ns));

  const std::vector<Histogram::Bin> bins = row.durations->coarse_bins(kMostBins);
  if (bins.empty()) return;
  const uint64_t fullest = std::ranges::max(bins, {}, &Histogram::Bin::count).count;
  const size_t width = std::max<size_t>(format_count(fullest).size(), 5) + 2;
  painter.paint(out, Style::kHeading,
                fmt::format("{0:>{1}} {2:>{1}}{3:>{4}} {5:>7}", "from", Painter::kTimeWidth, "below", "calls",
                            width, "so far"));
  out += '\n';
  uint64_t so_far = 0;
  for (auto bin = bins.begin(); bin != bins.end(); ++bin) {
    const int64_t from_ns = bin->from_ns;
    while (bin->count == 0 && bin[1].count == 0) ++bin;  // The last bin is never empty.
    const bool estimated = bin->estimated > bin->count / 2;
    painter.time_cell(out, {from_ns, estimated});
    out += ' ';
    painter.time_cell(out, {bin->to_ns, estimated});
    painter.cell(out, Style::kPlain, format_count(bin->count), width);
    so_far += bin->count;
    // Rounded down, so that 100% means all.
    if (bin->count > 0) {
      out += fmt::format(" {:6.2f}%  ",
                         std::floor(100 * percent_of(so_far, row.calls - row.unfinished_calls) + 1e-6) / 100);
      out.append(static_cast<size_t>(std::ceil(percent_of(bin->count, fullest) / 100 * kBarWidth)), '#');
    }
    out += '\n';
  }
}

}  // namespace

void show_histograms(const Query& query, std::span<const FunctionStatistics> rows, bool as_json) {
  std::string out;
  if (as_json) {
    JsonWriter json(out);
    json.begin_object();
    write_rows(json, "functions", rows,
               [&](const FunctionStatistics& row) { write_histogram(query, row, json); });
    query.finish_json(json, out);
    return;
  }
  for (const FunctionStatistics& row : rows) {
    if (&row != rows.data()) out += '\n';
    print_histogram(query, row, out);
    write_output_if_full(out);
  }
  if (rows.empty()) out += "No calls.\n";
  if (std::ranges::any_of(rows, [](const FunctionStatistics& row) { return row.estimated_calls > 0; }))
    query.painter().paint(out += '\n', Style::kFaint, estimate_legend(query.catalog()));
  write_output(out);
}

}  // namespace calltape
