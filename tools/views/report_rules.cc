// `calltape report --suggest-rules`.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "tools/analysis/rule_suggestions.h"
#include "tools/text/quantities.h"
#include "tools/views/report.h"

namespace calltape {
namespace {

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
