// `calltape info`: what a tape holds, and what it lacks.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "tools/analysis/call_counter.h"
#include "tools/calls/saved_stacks.h"
#include "tools/tape/processor_names.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"
#include "tools/views/endings.h"
#include "tools/views/query.h"
#include "tools/views/slow_calls.h"
#include "tools/views/views.h"

namespace calltape {
namespace {

std::optional<double> ratio(uint64_t part, uint64_t whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

// An exact recording may hold a few more stamps than events.
std::optional<double> stamped_share(uint64_t stamps, uint64_t events) {
  return ratio(std::min(stamps, events), events);
}

uint64_t count_saved_stacks(const Query& query) {
  uint64_t count = 0;
  for (ProcessId id = 0; id < query.catalog().processes.size(); ++id) {
    count += std::ranges::count_if(query.trace().saved_stacks(id).threads,
                                   [](const SavedThread& thread) { return !thread.memory.empty(); });
  }
  return count;
}

void write_json(const Query& query, const TapeTotals& totals) {
  const Catalog& catalog = query.catalog();
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  json.field("format_version", catalog.format_version);
  json.field("tape_bytes", catalog.tape_bytes);
  json.field("start_unix_ns", catalog.start_unix_ns);
  json.field("calls", totals.calls);
  json.field("bytes_per_call", ratio(catalog.tape_bytes, totals.calls));
  json.field("traced_functions", totals.functions);
  json.field("called_functions", totals.called_functions);
  json.field("events", totals.events);
  json.field("stamps", totals.stamps);
  json.field("stamped_share", stamped_share(totals.stamps, totals.events));
  json.field("waited_ns", totals.waited_ns);
  json.field("marks", totals.marks);
  json.field("counter_values", totals.counter_values);
  json.field("saved_stacks", count_saved_stacks(query));
  query.write_samples(json, totals.cpu);
  write_processes(query, json);
  write_slow_calls(query, json);
  json.begin_array("threads");
  for (ThreadId id = 0; id < catalog.threads.size(); ++id) {
    const Thread& thread = catalog.threads[id];
    json.begin_row();
    query.write_thread(json, id);
    json.field("calls", totals.calls_by_thread[id]);
    json.field("events", thread.events);
    json.field("stamps", thread.stamps);
    json.field("lost_events", thread.lost_events);
    json.field("waited_ns", thread.waited_ns);
    if (catalog.sampling.has_samples) json.field("cpu_ns", totals.cpu_ns_by_thread[id]);
    json.end_object();
  }
  json.end_array();
  json.begin_array("modules");
  for (const Module& module : catalog.modules) {
    json.begin_row();
    json.field("path", module.path);
    json.field("functions", module.functions);
    json.field("sites", module.sites);
    json.field("executable", module.executable);
    json.field("processor", name_of(module.processor.machine));
    json.field("pointer_bytes", uint32_t{module.processor.pointer_bytes});
    json.field("big_endian", module.processor.big_endian);
    json.end_object();
  }
  json.end_array();
  json.begin_array("left_inline");
  for (const LeftInline& function : catalog.left_inline) {
    json.begin_row();
    json.field("name", function.name);
    json.field("file", function.file);
    json.field("line", function.line);
    json.field("reason", function.reason);
    json.end_object();
  }
  json.end_array();
  query.finish_json(json, out);
}

std::string format_date(int64_t unix_ns) {
  const std::time_t seconds = unix_ns / 1'000'000'000;
  std::tm date{};
  std::array<char, 32> text{};
  if (unix_ns == 0 || gmtime_r(&seconds, &date) == nullptr) return "at an unknown time";
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T UTC", &date)};
}

std::string describe_events(uint64_t events, uint64_t stamps) {
  const std::optional<double> share = stamped_share(stamps, events);
  return count_of(events, "event") + (share ? fmt::format(", {:.1f}% stamped", *share * 100) : "");
}

std::string describe_samples(const Sampling& sampling, const CpuTotals& cpu) {
  std::string text =
      fmt::format("{} of CPU time and {} in hooks; a sample is {}{}", format_duration(cpu.cpu_ns),
                  format_duration(cpu.hooks_ns), rate_note(sampling, cpu).empty() ? "" : "at least ",
                  format_duration(sampling.period_ns));
  if (!sampling.sees_kernel) text += " outside the kernel";
  if (sampling.lost != 0) text += fmt::format("; {} lost", format_count(sampling.lost));
  return text;
}

void print_summary(const Query& query, const TapeTotals& totals, std::string& out) {
  const Catalog& catalog = query.catalog();
  const auto row = [&](std::string_view title, const std::string& text, bool alarming = false) {
    query.painter().paint(out, Style::kHeading, fmt::format("{:<11}", title));
    query.painter().paint(out, alarming ? Style::kAlarm : Style::kPlain, text);
    out += '\n';
  };
  const std::optional<double> bytes_per_call = ratio(catalog.tape_bytes, totals.calls);
  row("tape",
      fmt::format("{}{}, format {}{}", format_size(catalog.tape_bytes),
                  bytes_per_call ? fmt::format(", {:.2f} bytes per call", *bytes_per_call) : "",
                  catalog.format_version, catalog.damaged ? ", damaged" : ""),
      catalog.damaged);
  row("recorded",
      fmt::format("{}, for {}", format_date(catalog.start_unix_ns), format_duration(catalog.duration_ns)));
  row("calls",
      fmt::format("{}, of {} out of {}", format_count(totals.calls), format_count(totals.called_functions),
                  count_of(totals.functions, "traced function")));
  row("events", describe_events(totals.events, totals.stamps));
  if (const Sampling& sampling = catalog.sampling; sampling.period_ns != 0) {
    row("samples", describe_samples(sampling, totals.cpu), sampling.lost != 0);
    const int64_t others_ns = sampling.other_programs_ns;
    row("on a CPU",
        format_duration(sampling.on_cpu_ns) + " in the whole run" +
            (others_ns != 0 ? ", and " + format_duration(others_ns) + " in programs that are not traced"
                            : ""));
  }
  if (const uint64_t stacks = count_saved_stacks(query); stacks != 0)
    row("stacks", fmt::format("the stack memory of {}; see `calltape stack`", count_of(stacks, "thread")));
  if (totals.marks != 0) row("marks", format_count(totals.marks));
  if (totals.counter_values != 0) row("counters", count_of(totals.counter_values, "value"));
  const bool only_slow = !catalog.damaged && !catalog.processes.empty() &&
                         std::ranges::all_of(catalog.processes, [](const Process& process) {
                           return process.keeping == Keeping::kSlowCalls;
                         });
  row(only_slow ? "not kept" : "lost",
      count_of(catalog.lost_events, "event") + (catalog.damaged ? " counted, and perhaps more" : ""),
      (catalog.lost_events > 0 && !only_slow) || catalog.damaged);
  row("waits", totals.waited_ns == 0
                   ? "none"
                   : format_duration(static_cast<int64_t>(totals.waited_ns)) + " for the recorder");
}

void print_heading(const Query& query, std::string_view title, std::string& out) {
  out += '\n';
  query.painter().paint(out, Style::kHeading, title);
  out += '\n';
}

std::string_view how_recorded(const Process& process) {
  if (process.flight_recorder) return "flight recorder";
  if (process.keeping == Keeping::kAll) return "recorded";
  return process.keeping == Keeping::kNewest ? "recorded with --ring" : "recorded with --slow";
}

void print_processes(const Query& query, std::string& out) {
  const std::vector<Process>& processes = query.catalog().processes;
  print_heading(query, count_of(processes.size(), "process"), out);
  for (ProcessId id = 0; id < processes.size(); ++id) {
    const Process& process = processes[id];
    out += fmt::format("  {}\n    command: {}\n    {}, {} timing", describe_ending(query, id),
                       printable(fmt::to_string(fmt::join(process.command, " "))), how_recorded(process),
                       process.exact ? "exact" : "paced");
    if (process.parent != kNone) out += fmt::format(", forked from pid {}", processes[process.parent].pid);
    out += '\n';
  }
}

void print_threads(const Query& query, const TapeTotals& totals, std::string& out) {
  const std::vector<Thread>& threads = query.catalog().threads;
  print_heading(query, count_of(threads.size(), "thread"), out);
  for (ThreadId id = 0; id < threads.size(); ++id) {
    const Thread& thread = threads[id];
    out +=
        fmt::format("  {}: {}, {}", query.describe_thread(id), count_of(totals.calls_by_thread[id], "call"),
                    describe_events(thread.events, thread.stamps));
    if (totals.cpu_ns_by_thread[id] != 0)
      out += ", " + format_duration(totals.cpu_ns_by_thread[id]) + " of CPU time";
    const bool on_purpose = query.catalog().processes[thread.process].keeping == Keeping::kSlowCalls;
    if (thread.lost_events > 0)
      out += fmt::format(", {} {}", format_count(thread.lost_events), on_purpose ? "not kept" : "lost");
    if (thread.waited_ns > 0) out += ", waited " + format_duration(static_cast<int64_t>(thread.waited_ns));
    out += '\n';
  }
}

void print_text(const Query& query, const TapeTotals& totals) {
  const Catalog& catalog = query.catalog();
  std::string out;
  print_summary(query, totals, out);
  if (!catalog.slow_calls.empty()) out += '\n';
  print_slow_calls(query, out);
  print_processes(query, out);
  print_threads(query, totals, out);
  print_heading(query, count_of(catalog.modules.size(), "module"), out);
  for (const Module& module : catalog.modules) {
    out +=
        fmt::format("  {}: {}, {}, for {}\n", printable(module.path), count_of(module.functions, "function"),
                    count_of(module.sites, "site"), describe(module.processor));
  }
  if (!catalog.left_inline.empty()) {
    print_heading(query,
                  count_of(catalog.left_inline.size(), "function") + " left inline, so counts may be too low",
                  out);
  }
  for (const LeftInline& function : catalog.left_inline) {
    out += fmt::format("  {}  {}: {}\n", printable(function.name),
                       short_location(function.file, function.line), printable(function.reason));
  }
  write_output(out);
}

}  // namespace

void show_info(const ViewOptions& options) {
  Query::run(options, Untraced::kNone, [&](Query& query) {
    CallCounter counter(query.catalog());
    query.read(counter);
    if (options.json) {
      write_json(query, counter.totals());
    } else {
      print_text(query, counter.totals());
    }
  });
}

}  // namespace calltape
