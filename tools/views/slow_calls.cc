#include "tools/views/slow_calls.h"

#include <fmt/core.h>

#include <map>

#include "instrument/names.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"

namespace calltape {
namespace {

// The call may reach a little beyond its known bounds, and a range that cuts its start does not count it.
std::string time_range(const SlowCall& call) {
  constexpr int64_t kLeastMarginNs = 20'000;
  const int64_t margin_ns = std::max(kLeastMarginNs, (call.end_ns - call.begin_ns) / 100);
  return format_instant(call.begin_ns - margin_ns) + ".." + format_instant(call.end_ns + margin_ns);
}

bool is_selected(const Selection& selection, const SlowCall& call) {
  const TimeRange& range = selection.options().range;
  return call.begin_ns <= range.to_ns && call.end_ns >= range.from_ns &&
         (call.thread == kNone || selection.has_thread(call.thread));
}

}  // namespace

void print_slow_calls(const Query& query, std::string& out) {
  std::map<std::string_view, std::vector<const SlowCall*>> by_rule;
  for (const SlowCall& call : query.catalog().slow_calls) by_rule[call.rule].push_back(&call);
  for (auto& [rule, calls] : by_rule) {
    const std::string heading = fmt::format(
        "{} kept, of {} that broke '{}'\n", count_of(calls.size(), "slow call"),
        format_count(std::max<uint64_t>(calls.size(), calls.front()->over_limit)), printable(rule));
    std::erase_if(calls, [&](const SlowCall* call) { return !is_selected(query.selection(), *call); });
    if (!calls.empty()) query.painter().paint(out, Style::kHeading, heading);
    for (const SlowCall* call : calls) {
      query.painter().time_cell(out, {.ns = call->end_ns - call->begin_ns});
      out += fmt::format("  {}  --time {}", printable(instrument::short_name(call->function)),
                         time_range(*call));
      if (call->thread != kNone)
        query.painter().paint(out, Style::kFaint, "  " + query.describe_thread(call->thread));
      out += '\n';
    }
  }
}

void write_slow_calls(const Query& query, JsonWriter& json) {
  json.begin_array("slow_calls");
  for (const SlowCall& call : query.catalog().slow_calls) {
    if (!is_selected(query.selection(), call)) continue;
    json.begin_row();
    json.field("rule", call.rule);
    json.field("name", instrument::short_name(call.function));
    json.field("full_name", call.function);
    if (call.thread != kNone) query.write_thread(json, call.thread);
    json.field("begin_ns", call.begin_ns);
    json.field("duration_ns", call.end_ns - call.begin_ns);
    json.field("time", time_range(call));
    json.field("over_limit", call.over_limit);
    json.end_object();
  }
  json.end_array();
}

}  // namespace calltape
