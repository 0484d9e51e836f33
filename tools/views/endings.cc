#include "tools/views/endings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"

namespace calltape {
namespace {

constexpr size_t kMostProcessLines = 5;
constexpr size_t kMostFramesInText = 6;
constexpr size_t kMostFramesInJson = 100;

// The calls in which the process ended, outermost first.
std::span<const FunctionId> final_stack(const Catalog& catalog, const Process& process) {
  if (process.ending.thread == kNone) return {};
  const Thread& thread = catalog.threads[process.ending.thread];
  // After a clean exit, another thread's open calls only show what the exit interrupted.
  const bool clean_exit = process.ending.kind == Ending::Kind::kExited && !failed(process.ending);
  if (clean_exit && thread.tid != process.pid) return {};
  return thread.last_stack;
}

std::string signal_name(std::optional<int> signal) {
  if (!signal) return "a signal";
  const char* abbreviation = sigabbrev_np(*signal);
  return abbreviation == nullptr ? fmt::format("signal {}", *signal) : fmt::format("SIG{}", abbreviation);
}

std::string how_it_ended(const Ending& ending) {
  switch (ending.kind) {
    case Ending::Kind::kExited:
      return ending.code ? fmt::format("exited with status {}", *ending.code) : "exited";
    case Ending::Kind::kSignal:
      return "died of " +
             (ending.fatal_error.empty() ? signal_name(ending.code) : printable(ending.fatal_error));
    case Ending::Kind::kExec:
      return "called exec";
    case Ending::Kind::kRunning:
      return "was still running at the snapshot";
    case Ending::Kind::kUnknown:
      break;
  }
  return "left no record of its end (killed, or the tape stops early)";
}

std::string_view kind_name(Ending::Kind kind) {
  switch (kind) {
    case Ending::Kind::kExited:
      return "exited";
    case Ending::Kind::kSignal:
      return "signal";
    case Ending::Kind::kExec:
      return "exec";
    case Ending::Kind::kRunning:
      return "running";
    case Ending::Kind::kUnknown:
      break;
  }
  return "unknown";
}

// Innermost first, with direct recursion counted: `descend x5000 <- main`.
std::string describe_stack(const DisplayNames& names, std::span<const FunctionId> stack) {
  std::vector<std::string> parts;
  auto frame = stack.rbegin();
  while (frame != stack.rend() && parts.size() < kMostFramesInText) {
    const auto next = std::find_if(frame, stack.rend(), [&](FunctionId id) { return id != *frame; });
    parts.push_back(names.label(*frame) + (next - frame > 1 ? fmt::format(" x{}", next - frame) : ""));
    frame = next;
  }
  if (frame != stack.rend()) parts.push_back(fmt::format("{} more", stack.rend() - frame));
  return fmt::to_string(fmt::join(parts, " <- "));
}

void write_ending(const Query& query, const Process& process, JsonWriter& json) {
  const Ending& ending = process.ending;
  json.key("ending");
  json.begin_object();
  json.field("kind", ending.fatal_error.empty() ? kind_name(ending.kind) : "fatal");
  if (ending.kind == Ending::Kind::kExited) json.field("status", ending.code);
  if (!ending.fatal_error.empty()) {
    json.field("reason", std::string_view(ending.fatal_error));
  } else if (ending.kind == Ending::Kind::kSignal) {
    json.field("signal", ending.code);
    json.field("signal_name", signal_name(ending.code));
  }
  if (const std::span<const FunctionId> stack = final_stack(query.catalog(), process); !stack.empty()) {
    json.field("tid", query.catalog().threads[ending.thread].tid);
    json.field("in", query.names().name(stack.back()));
    json.field("stack_depth", stack.size());
    json.begin_array("stack");
    for (size_t i = 1; i <= std::min(stack.size(), kMostFramesInJson); ++i) {
      json.value(query.names().name(stack[stack.size() - i]));
    }
    json.end_array();
  }
  json.end_object();
}

}  // namespace

bool failed(const Ending& ending) {
  if (ending.kind == Ending::Kind::kExited) return ending.code.value_or(0) != 0;
  return ending.kind != Ending::Kind::kExec && ending.kind != Ending::Kind::kRunning;
}

std::string describe_end_of_process(const Process& process) {
  const std::string program =
      process.command.empty() ? "process" : short_location(process.command.front(), 0);
  return fmt::format("{} (pid {}) {}", program, process.pid, how_it_ended(process.ending));
}

std::string describe_ending(const Query& query, ProcessId id) {
  const Process& process = query.catalog().processes[id];
  std::string text = describe_end_of_process(process);
  const std::span<const FunctionId> stack = final_stack(query.catalog(), process);
  if (stack.empty()) return text;
  const bool ended =
      process.ending.kind != Ending::Kind::kUnknown && process.ending.kind != Ending::Kind::kRunning;
  text += ended && !query.catalog().some_functions_off ? " in " : ", last seen in ";
  text += describe_stack(query.names(), stack);
  const Thread& thread = query.catalog().threads[process.ending.thread];
  if (thread.tid != process.pid) text += fmt::format(", on thread {}", thread.tid);
  return text;
}

std::vector<EndingLine> ending_lines(const Query& query) {
  std::vector<EndingLine> lines;
  const std::vector<Process>& processes = query.catalog().processes;
  const bool many = processes.size() > kMostProcessLines;
  if (many) {
    std::map<std::string, size_t> counts;
    for (const Process& process : processes) ++counts[how_it_ended(process.ending)];
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [how, count] : counts) parts.push_back(fmt::format("{} {}", format_count(count), how));
    lines.push_back({fmt::format("{}: {}. `calltape info` lists them.", count_of(processes.size(), "process"),
                                 fmt::join(parts, ", "))});
  }
  std::vector<ProcessId> listed;
  for (ProcessId id = 0; id < processes.size(); ++id) {
    if (!many || failed(processes[id].ending)) listed.push_back(id);
  }
  if (many) {
    // One crash matters more than any number of failed commands.
    std::ranges::sort(listed, {}, [&](ProcessId id) {
      return std::pair(processes[id].ending.kind != Ending::Kind::kSignal, id);
    });
    listed.resize(std::min(listed.size(), kMostProcessLines));
  }
  for (const ProcessId id : listed)
    lines.push_back({describe_ending(query, id), failed(processes[id].ending)});
  return lines;
}

void print_endings(const Query& query, std::string& out) {
  for (const EndingLine& line : ending_lines(query)) {
    query.painter().paint(out, line.failed ? Style::kAlarm : Style::kPlain, line.text);
    out += '\n';
  }
  if (std::ranges::any_of(query.catalog().processes, [](const Process& process) {
        return process.ending.kind == Ending::Kind::kSignal;
      })) {
    query.painter().paint(out, Style::kFaint, "`calltape stack` shows each thread's stack.");
    out += '\n';
  }
}

void write_processes(const Query& query, JsonWriter& json) {
  const std::vector<Process>& processes = query.catalog().processes;
  json.begin_array("processes");
  for (const Process& process : processes) {
    json.begin_row();
    json.field("pid", process.pid);
    if (process.parent != kNone) json.field("forked_from", processes[process.parent].pid);
    json.field("command", process.command);
    json.field("exact", process.exact);
    json.field("flight_recorder", process.flight_recorder);
    json.field("keeping", process.keeping == Keeping::kAll      ? "all"
                          : process.keeping == Keeping::kNewest ? "newest"
                                                                : "slow_calls");
    write_ending(query, process, json);
    json.end_object();
  }
  json.end_array();
}

}  // namespace calltape
