// `calltape stack`: the stack of each thread at a crash or a snapshot.
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "tools/analysis/call_wording.h"
#include "tools/analysis/safe_text.h"
#include "tools/analysis/value_text.h"
#include "tools/cli/commands.h"
#include "tools/cli/endings.h"
#include "tools/stacks/process_stacks.h"

namespace calltape {
namespace {

constexpr const char* kStackExamples = R"(Examples:
  calltape stack server.4711.tape              where each thread was when the program crashed
  calltape snapshot 4711 && calltape stack     the same for a process that hangs
  calltape stack --last 50 --thread 4712       one thread, with more of the calls that led there
  calltape stack --binaries sysroot board.tape a tape from another machine)";

constexpr uint32_t kMostLastCalls = 1'000'000;
// Recursion through this many frames is folded, once it has this many laps.
constexpr size_t kLongestLap = 32;
constexpr size_t kFewestFoldedLaps = 6;
constexpr size_t kWidestColumn = 60;

struct StackOptions {
  ViewOptions view;
  unwind::SearchPaths paths;
  std::vector<std::string> threads;
  uint32_t last = 8;
};

struct ProcessThreads {
  ProcessId id;
  SavedStacks saved;
  std::vector<KnownThread> threads = {};
};

struct Recursion {
  size_t lap = 0;
  size_t laps = 0;
};

Recursion recursion_at(std::span<const StackFrame> frames) {
  for (size_t lap = 1; lap <= kLongestLap && lap * kFewestFoldedLaps <= frames.size(); ++lap) {
    size_t end = lap;
    while (end < frames.size() && frames[end].name == frames[end - lap].name) ++end;
    if (end / lap >= kFewestFoldedLaps) return {lap, end / lap};
  }
  return {};
}

// A call that is open has no result yet.
CallValues arguments_of(const CallValues& values) {
  return {values.arguments, std::nullopt, values.variadic};
}

std::string name_or_address(const FrameName& name) {
  if (!name.name.empty()) return name.name;
  const std::string binary = name.binary.substr(name.binary.rfind('/') + 1);
  return fmt::format("{}{}{:#x}", binary, binary.empty() ? "" : "+", name.address.value_or(0));
}

std::string place_of(const FrameName& name) {
  std::string source = short_location(name.file, name.line);
  if (name.function != kNone) return name.line_is_start && name.line != 0 ? source + "+" : source;
  const std::string binary = name.name.empty() ? "" : short_location(name.binary, 0);
  if (name.inlined || binary.empty()) return source;
  return source.empty() ? binary : fmt::format("{} in {}", source, binary);
}

class StackView {
 public:
  StackView(Query& query, const StackOptions& options)
      : query_(query),
        catalog_(query.catalog()),
        options_(options),
        calls_(catalog_.threads.size(), options.last),
        binaries_(options.paths) {}

  void run() {
    std::vector<ProcessThreads> processes = read();
    if (options_.view.json) {
      json_.begin_object();
      json_.begin_array("threads");
    }
    for (const ProcessThreads& process : processes) show(process);
    if (options_.view.json) {
      json_.end_array();
      write_processes(query_, json_);
      json_.field("binary_problems", binaries_.problems());
      query_.finish_json(json_, out_);
    } else {
      if (!shown_any_)
        out_ += options_.threads.empty() ? "No thread was in a traced call, and no stack was saved.\n"
                                         : "No thread that has a stack matches --thread.\n";
      if (shown_start_line_)
        query_.painter().paint(
            out_, Style::kFaint,
            "\n+ marks the first line of a function, where its present line is not known.\n");
      write_output(out_);
    }
    std::ranges::for_each(binaries_.problems(), print_warning);
  }

 private:
  // Those that crashed come first. Those that merely exited count only if there is nothing else.
  std::vector<ProcessThreads> read() {
    std::vector<std::vector<ThreadId>> recorded(catalog_.processes.size());
    for (ThreadId id = 0; id < catalog_.threads.size(); ++id)
      recorded[catalog_.threads[id].process].push_back(id);
    std::vector<ProcessThreads> processes;
    processes.reserve(recorded.size());
    for (ProcessId id = 0; id < recorded.size(); ++id) {
      ProcessThreads& process = processes.emplace_back(ProcessThreads{id, query_.trace().saved_stacks(id)});
      process.threads = known_threads(catalog_, recorded[id], process.saved);
      for (const KnownThread& thread : process.threads) {
        if (thread.recorded != kNone && thread.saved != nullptr && thread.saved->saved_ns &&
            thread.saved->facts.known_registers() != 0) {
          calls_.set_limit(thread.recorded, *thread.saved->saved_ns);
        }
      }
    }
    query_.read_unfiltered(calls_);
    const auto rank = [&](const ProcessThreads& process) {
      const Ending& ending = catalog_.processes[process.id].ending;
      if (ending.kind == Ending::Kind::kSignal) return process.saved.threads.empty() ? 1 : 0;
      return ending.kind == Ending::Kind::kExited || ending.kind == Ending::Kind::kExec ? 3 : 2;
    };
    std::ranges::sort(processes, {},
                      [&](const ProcessThreads& process) { return std::pair(rank(process), process.id); });
    if (!processes.empty() && rank(processes.front()) != 3)
      std::erase_if(processes, [&](const ProcessThreads& process) { return rank(process) == 3; });
    for (ProcessThreads& process : processes) {
      std::erase_if(process.threads, [&](const KnownThread& thread) { return !is_wanted(thread); });
      std::ranges::sort(process.threads, {}, [&](const KnownThread& thread) {
        return std::tuple(!has_crashed(process.id, thread), thread.recorded, thread.tid);
      });
    }
    return processes;
  }

  [[nodiscard]] bool is_wanted(const KnownThread& thread) const {
    if (thread.recorded != kNone && catalog_.threads[thread.recorded].deleted) return false;
    return options_.threads.empty() || std::ranges::any_of(options_.threads, [&](const std::string& pattern) {
             return pattern == std::to_string(thread.tid) ||
                    fnmatch(pattern.c_str(), thread.name.c_str(), 0) == 0;
           });
  }

  [[nodiscard]] bool has_crashed(ProcessId process, const KnownThread& thread) const {
    const Ending& ending = catalog_.processes[process].ending;
    return thread.saved != nullptr ? thread.saved->facts.crashed()
                                   : ending.kind == Ending::Kind::kSignal && ending.thread == thread.recorded;
  }

  void show(const ProcessThreads& process) {
    ProcessUnwinder unwinder(catalog_, query_.names(),
                             options_.view.full_names ? NameStyle::kFull : NameStyle::kShort, binaries_,
                             process.id, process.saved);
    if (!options_.view.json) {
      if (!out_.empty() || shown_any_) out_ += '\n';
      query_.painter().paint(out_,
                             failed(catalog_.processes[process.id].ending) ? Style::kAlarm : Style::kPlain,
                             describe_end_of_process(catalog_.processes[process.id]));
      out_ += '\n';
    }
    for (const KnownThread& thread : process.threads) {
      const ThreadStack stack = unwinder.stack_of(thread, calls_);
      if (stack.frames.empty() && thread.saved == nullptr) continue;  // It has ended.
      shown_any_ = true;
      const std::vector<SeenCall> last =
          thread.recorded != kNone ? calls_.latest(thread.recorded) : std::vector<SeenCall>();
      if (options_.view.json) {
        write_thread(process.id, thread, stack, last);
      } else {
        print_heading(thread);
        print_frames(stack);
        print_last_calls(thread, last);
      }
    }
  }

  void print_heading(const KnownThread& thread) {
    std::string text = fmt::format("thread {}", thread.tid);
    if (!thread.name.empty()) text += fmt::format(" \"{}\"", printable(thread.name));
    if (thread.saved != nullptr && thread.saved->facts.crashed()) text += ", which got the signal";
    if (thread.saved != nullptr && thread.saved->facts.has_fault_address())
      text += fmt::format(" for address {:#x}", thread.saved->facts.fault_address());
    out_ += '\n';
    query_.painter().paint(out_, Style::kHeading, text);
    out_ += '\n';
  }

  [[nodiscard]] std::string notes_on(const StackFrame& frame) const {
    std::string notes(unwind::method_name(frame.method));
    if (frame.name->inlined) return notes + ", inlined";
    if (frame.name->function != kNone && frame.method != unwind::Method::kAnchor) notes += ", traced";
    if (frame.left_by_tail_call) notes += ", left by a tail call";
    if (frame.may_not_have_begun) notes += ", or about to be called";
    if (frame.called_as != kNone) notes += ", called as " + query_.names().label(frame.called_as);
    return notes;
  }

  void print_frames(const ThreadStack& stack) {
    struct Row {
      size_t index;
      std::string name;
      std::string place;
      std::string before;
    };
    std::vector<Row> rows;
    const auto add_rows = [&](size_t from, size_t count, std::string before) {
      for (size_t index = from; index < from + count; ++index) {
        const StackFrame& frame = stack.frames[index];
        std::string name = printable(name_or_address(*frame.name));
        if (frame.call != nullptr && frame.call->values != nullptr)
          name += call_values_text(arguments_of(*frame.call->values));
        if (frame.after_gap && before.empty()) before = "... untraced frames may be missing here";
        shown_start_line_ |= frame.name->line_is_start && frame.name->line != 0;
        rows.push_back({index, std::move(name), place_of(*frame.name), std::exchange(before, "")});
      }
    };
    for (size_t index = 0; index < stack.frames.size();) {
      const auto [lap, laps] = recursion_at(std::span(stack.frames).subspan(index));
      add_rows(index, std::max<size_t>(1, 2 * lap), "");
      if (laps != 0) {
        add_rows(index + (laps - 1) * lap, lap,
                 fmt::format("... {} more times{}", format_count(laps - 3),
                             lap == 1 ? "" : fmt::format(" these {} frames", lap)));
      }
      index += std::max<size_t>(1, laps * lap);
    }
    size_t name_width = 0;
    size_t place_width = 0;
    for (const Row& row : rows) {
      if (row.name.size() <= kWidestColumn) name_width = std::max(name_width, row.name.size());
      place_width = std::max(place_width, std::min(row.place.size(), kWidestColumn));
    }
    const size_t index_width = rows.empty() ? 0 : std::to_string(rows.back().index).size();
    for (const Row& row : rows) {
      const StackFrame& frame = stack.frames[row.index];
      if (!row.before.empty()) print_faint_line(fmt::format("{:{}}{}", "", index_width + 5, row.before));
      out_ += fmt::format("  #{:<{}}  ", row.index, index_width);
      query_.painter().paint(out_, frame.name->function != kNone ? Style::kHeading : Style::kPlain, row.name);
      out_ += fmt::format("{:{}}  {:{}}  ", "", name_width - std::min(name_width, row.name.size()), row.place,
                          place_width);
      print_faint_line(notes_on(frame));
    }
    if (stack.why_incomplete.empty()) return;
    const bool unwound = std::ranges::any_of(
        stack.frames, [](const StackFrame& frame) { return frame.method != unwind::Method::kAnchor; });
    out_ += fmt::format("  {}: {}.\n",
                        unwound ? "Frames may be missing" : "Only calls that are in the trace are shown",
                        printable(stack.why_incomplete));
  }

  void print_faint_line(std::string_view text) {
    query_.painter().paint(out_, Style::kFaint, text);
    out_ += '\n';
    write_output_if_full(out_);
  }

  [[nodiscard]] static bool came_later(const KnownThread& thread, const std::vector<SeenCall>& last) {
    return !last.empty() && thread.saved != nullptr && thread.saved->facts.known_registers() != 0 &&
           last.front().call.begin_ns > thread.saved->saved_ns.value_or(INT64_MAX);
  }

  void print_last_calls(const KnownThread& thread, const std::vector<SeenCall>& last) {
    if (last.empty()) return;
    out_ += came_later(thread, last) ? "  last calls, from just after that:\n" : "  last calls:\n";
    const uint32_t least_depth =
        std::ranges::min(last, {}, [](const SeenCall& seen) { return seen.call.depth; }).call.depth;
    for (const SeenCall& seen : last) {
      const Call& call = seen.call;
      out_ += "  ";
      if (seen.open) {
        query_.painter().cell(out_, Style::kFaint, "open", Painter::kTimeWidth);
      } else {
        query_.painter().time_cell(out_, {call.end_ns - call.begin_ns, call.estimated});
      }
      out_.append(2 + 2 * std::min<size_t>(call.depth - least_depth, kWidestColumn), ' ');
      out_ += query_.names().label(call.function);
      if (call.values != nullptr)
        out_ += call_values_text(seen.open ? arguments_of(*call.values) : *call.values);
      if (seen.count > 1) query_.painter().paint(out_, Style::kRepeat, " x" + format_count(seen.count));
      query_.print_place(out_, call.function);
      const bool left = call.end == Call::End::kThrown || !call.is_over();
      print_faint_line(left && !seen.open ? fmt::format("  [{}]", wording_of(call.end).text) : "");
    }
  }

  void write_frame(const StackFrame& frame) {
    const FrameName& name = *frame.name;
    json_.begin_row();
    json_.field("name", name_or_address(name));
    json_.field("method", unwind::method_name(frame.method));
    json_.field("full_name", name.full_name);
    json_.field("file", name.file);
    json_.field("line", name.line);
    json_.field("traced", name.function != kNone);
    if (!name.binary.empty()) json_.field("binary", name.binary);
    if (name.address) json_.field("address", name.address);
    if (name.line_is_start) json_.field("line_is_start", true);
    if (name.inlined) json_.field("inlined", true);
    if (frame.left_by_tail_call) json_.field("left_by_tail_call", true);
    if (frame.may_not_have_begun) json_.field("may_not_have_begun", true);
    if (frame.after_gap) json_.field("after_gap", true);
    if (frame.called_as != kNone) json_.field("called_as", query_.names().name(frame.called_as));
    if (frame.call != nullptr && frame.call->values != nullptr)
      write_call_values(json_, arguments_of(*frame.call->values));
    json_.end_object();
    write_output_if_full(out_);
  }

  void write_last_call(const SeenCall& seen) {
    const Call& call = seen.call;
    json_.begin_row();
    query_.write_function(json_, call.function);
    json_.field("depth", call.depth);
    json_.field("count", seen.count);
    json_.field("begin_ns", call.begin_ns);
    json_.field("open", seen.open);
    if (!seen.open) {
      json_.field("duration_ns", call.end_ns - call.begin_ns);
      json_.field("estimated", call.estimated);
      json_.field("end", wording_of(call.end).json);
    }
    if (call.values != nullptr)
      write_call_values(json_, seen.open ? arguments_of(*call.values) : *call.values);
    json_.end_object();
  }

  void write_thread(ProcessId process, const KnownThread& thread, const ThreadStack& stack,
                    const std::vector<SeenCall>& last) {
    json_.begin_row();
    json_.field("pid", catalog_.processes[process].pid);
    json_.field("tid", thread.tid);
    json_.field("thread_name", thread.name);
    json_.field("crashed", has_crashed(process, thread));
    if (thread.saved != nullptr && thread.saved->facts.has_fault_address())
      json_.field("fault_address", thread.saved->facts.fault_address());
    json_.field("complete", stack.why_incomplete.empty());
    if (!stack.why_incomplete.empty()) json_.field("why_incomplete", stack.why_incomplete);
    json_.begin_array("frames");
    for (const StackFrame& frame : stack.frames) write_frame(frame);
    json_.end_array();
    json_.field("last_calls_came_later", came_later(thread, last));
    json_.begin_array("last_calls");
    for (const SeenCall& seen : last) write_last_call(seen);
    json_.end_array();
    json_.end_object();
  }

  Query& query_;
  const Catalog& catalog_;
  const StackOptions& options_;
  LastCalls calls_;
  unwind::Binaries binaries_;
  std::string out_;
  JsonWriter json_{out_};
  bool shown_any_ = false;
  bool shown_start_line_ = false;
};

uint32_t parse_last(const std::string& text) {
  const uint32_t count = text == "0" ? 0 : parse_count(text);
  if (count > kMostLastCalls)
    throw std::runtime_error(
        fmt::format("at most {}; `calltape replay` shows all", format_count(kMostLastCalls)));
  return count;
}

}  // namespace

void declare_stack(Command& command) {
  const auto options = std::make_shared<StackOptions>();
  command.examples(kStackExamples);
  declare_tapes(command, options->view);
  command.parsed("--last", "N", options->last, parse_last,
                 "How many of each thread's last calls to show (default: 8)");
  command.repeated("--thread", "PAT", options->threads,
                   "Only the thread with this id, or those with such a name");
  command.repeated("--binaries", "FOLDER", options->paths.folders,
                   "Also look for binaries and debug files here: by name, by build id, or as in a sysroot");
  declare_style(command, options->view);
  command.action = [options] {
    for (const std::string& folder : options->paths.folders) {
      if (std::error_code error; !std::filesystem::is_directory(folder, error))
        throw UsageError(fmt::format("--binaries: {} is no folder", folder));
    }
    options->view.library_calls = true;
    Query::run(options->view, Untraced::kAll, [&](Query& query) { StackView(query, *options).run(); });
    return 0;
  };
}

}  // namespace calltape
