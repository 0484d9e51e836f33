#include "tools/cli/report_extras.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/analysis/estimate_legend.h"
#include "tools/analysis/quantities.h"
#include "tools/analysis/rule_suggestions.h"
#include "tools/analysis/stack_use.h"
#include "tools/cli/json_rows.h"

namespace calltape {
namespace {

double percent_of(uint64_t part, uint64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

// Histograms.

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

// Stack use.

void write_stack(const Query& query, const DeepestStack& stack, JsonWriter& json) {
  query.write_thread(json, stack.thread);
  json.field("own_stack", stack.own_stack);
  json.field("bytes", stack.bytes);
  json.field("depth", stack.depth);
  json.field("time_ns", stack.time_ns);
  json.field("partial", stack.partial);
  write_rows(json, "chain", stack.chain, [&](const StackShare& share) {
    query.write_function(json, share.function);
    json.field("frames", share.frames);
    json.field("bytes", share.bytes);
  });
}

void print_stack(const Query& query, const DeepestStack& stack, std::string& out) {
  query.painter().paint(out, Style::kHeading, query.describe_thread(stack.thread));
  out += fmt::format("{}: {}, {} deep, at {}\n", stack.own_stack ? "" : ", on a fiber's or a signal stack",
                     format_size(stack.bytes), count_of(stack.depth, "call"), format_instant(stack.time_ns));
  if (stack.partial)
    out += "  These calls began before the tape, and others may have been open around them.\n";
  for (const StackShare& share : stack.chain) {
    const bool measured = share.bytes > 0 || &share != &stack.chain.back();
    query.painter().cell(out, Style::kPlain, measured ? format_count(share.bytes) : "-", 11);
    out += "  " + query.names().label(share.function);
    if (share.frames > 1) query.painter().paint(out, Style::kRepeat, " x" + format_count(share.frames));
    query.print_place(out, share.function);
    out += '\n';
  }
  out += '\n';
}

// Suggested rules.

using Obstacle = Suggestion::Obstacle;

std::string_view reason_for(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::kCalledThroughPointer:
      return "it is called through a pointer, so skipping it would cost more";
    case Obstacle::kCalledFromAfar:
      return "another file calls it, so skipping it would cost more";
    case Obstacle::kCallsOut:
      return "it may call untraced code, so skipping it would cost more";
    case Obstacle::kRecursive:
      return "it calls itself, so its short calls add up to long ones";
    case Obstacle::kHasValues:
      return "its values are recorded";
    case Obstacle::kNoPattern:
      return "no pattern selects it alone";
    case Obstacle::kNone:
      break;
  }
  return {};
}

struct RuleSet {
  std::vector<Suggestion> rules;
  std::vector<Suggestion> kept;  // The most frequent first.
  uint64_t calls_saved = 0;
  size_t further_rules = 0;
  uint64_t further_calls = 0;
  TimeSum hidden;
};

RuleSet choose_rules(const Suggestions& suggestions, size_t top) {
  RuleSet set;
  for (const Suggestion& one : suggestions.functions) {
    if (one.obstacle != Obstacle::kNone) {
      set.kept.push_back(one);
    } else if (top != SIZE_MAX ? set.rules.size() < top : one.within_budget) {
      set.rules.push_back(one);
      set.calls_saved += one.calls;
      set.hidden.add(one.self);
    } else {
      ++set.further_rules;
      set.further_calls += one.calls;
    }
  }
  std::ranges::sort(set.kept, {}, [](const Suggestion& one) { return std::pair(~one.calls, one.function); });
  return set;
}

// No colour, since this is a file. A name in a comment is printable, so it cannot start a line.
void print_rules(const Query& query, const Suggestions& all, const RuleSet& set, std::string& out) {
  constexpr size_t kMostKept = 10;
  constexpr size_t kPatternWidth = 40;
  const auto calls_text = [&](uint64_t calls) {
    return fmt::format("{} ({:.1f}%)", count_of(calls, "call"), percent_of(calls, all.all_calls));
  };
  const auto time_text = [&](MeasuredTime time) {
    return fmt::format("{} ({:.1f}%)", format_time(time), percent_of(time.ns, all.all_ns));
  };
  out +=
      "# Rules for `calltape cc --rules FILE`. Use them beside the options that the program was built "
      "with.\n";
  if (set.rules.empty()) {
    out += fmt::format("# None: among {}, no function is short, frequent and cheap to skip.\n",
                       count_of(all.all_calls, "call"));
  } else {
    out += fmt::format(
        "# They save {}, and hide {} of self time.\n"
        "# That time includes the cost of the hooks, and the rest of it will count as the callers'.\n"
        "# The best come first, and any line can be deleted.\n\n",
        calls_text(set.calls_saved), time_text(set.hidden.value()));
  }
  for (const Suggestion& rule : set.rules) {
    const std::string comment =
        fmt::format("# saves {}, hides {}", calls_text(rule.calls), time_text(rule.self));
    out += rule.pattern.size() <= kPatternWidth
               ? fmt::format("skip-short {:{}}  {}\n", rule.pattern, kPatternWidth, comment)
               : fmt::format("{}\nskip-short {}\n", comment, rule.pattern);
  }
  if (set.further_rules > 0) {
    out += fmt::format("\n# --top {} would save another {}, and hide more.\n",
                       set.rules.size() + set.further_rules, calls_text(set.further_calls));
  }
  if (!set.kept.empty()) out += "\n# Also short and frequent, but better left traced:\n";
  for (const Suggestion& one : std::span(set.kept).first(std::min(set.kept.size(), kMostKept))) {
    out += fmt::format("#   {}, {}: {}\n", query.names().label(one.function), calls_text(one.calls),
                       reason_for(one.obstacle));
  }
  if (set.kept.size() > kMostKept) out += fmt::format("#   ... and {} more\n", set.kept.size() - kMostKept);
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

void show_stack_use(Query& query, size_t top, bool as_json) {
  StackUse use(query.catalog());
  query.read(use);
  const std::vector<DeepestStack> all = use.finish();
  const auto stacks = std::span(all).first(std::min(top, all.size()));
  std::string out;
  if (as_json) {
    JsonWriter json(out);
    json.begin_object();
    write_rows(json, "stacks", stacks, [&](const DeepestStack& stack) { write_stack(query, stack, json); });
    query.finish_json(json, out);
    return;
  }
  for (const DeepestStack& stack : stacks) {
    print_stack(query, stack, out);
    write_output_if_full(out);
  }
  if (all.size() > stacks.size()) out += fmt::format("... and {} more\n\n", format_count(all.size() - top));
  query.painter().paint(
      out, Style::kFaint,
      all.empty() ? "No calls.\n"
                  : "Sizes are bytes. The innermost frame, and untraced code beneath it, add to them.\n");
  write_output(out);
}

void show_suggested_rules(Query& query, size_t top, bool as_json) {
  RuleAdviser adviser(query.catalog());
  query.read(adviser);
  const Suggestions all = adviser.finish();
  const RuleSet set = choose_rules(all, top);
  std::string out;
  if (!as_json) {
    print_rules(query, all, set, out);
    write_output(out);
    return;
  }
  JsonWriter json(out);
  const auto write_one = [&](const Suggestion& one) {
    query.write_function(json, one.function);
    one.obstacle == Obstacle::kNone ? json.field("pattern", one.pattern)
                                    : json.field("reason", reason_for(one.obstacle));
    json.field("calls", one.calls);
    json.field("self_ns", one.self.ns);
    json.field("estimated", one.self.estimated);
  };
  json.begin_object();
  write_rows(json, "rules", set.rules, write_one);
  write_rows(json, "left_traced", set.kept, write_one);
  json.field("calls", all.all_calls);
  json.field("calls_saved", set.calls_saved);
  json.field("self_ns", all.all_ns);
  json.field("hidden_ns", set.hidden.ns);
  query.finish_json(json, out);
}

}  // namespace calltape
