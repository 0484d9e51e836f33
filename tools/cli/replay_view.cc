// `calltape replay`: each thread's calls in order, as a tree.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "tools/analysis/call_wording.h"
#include "tools/analysis/estimate_legend.h"
#include "tools/analysis/off_cpu_text.h"
#include "tools/analysis/quantities.h"
#include "tools/analysis/replay_sequencer.h"
#include "tools/analysis/value_text.h"
#include "tools/cli/commands.h"
#include "tools/cli/endings.h"
#include "tools/cli/query.h"
#include "tools/cli/slow_calls.h"

namespace calltape {
namespace {

constexpr const char* kReplayExamples = R"(Examples:
  calltape replay --depth 3                                  the outline of the run
  calltape replay --function handle_request --min-time 5ms   the slow requests, and what was slow in them
  calltape replay --where 'key=al*' --where 'return<0'       the calls with these values
  calltape replay --time 1.2s..1.3s --thread 'worker*'       one moment, on some threads
  calltape replay --no-library --no-fold | less              each call of your own code)";

struct ReplayOptions {
  bool no_fold = false;
};

using Kind = ReplayLine::Kind;

std::string_view json_name(Kind kind) {
  switch (kind) {
    case Kind::kCall:
    case Kind::kBegin:
      break;
    case Kind::kEnd:
      return "end";
    case Kind::kCycle:
      return "cycle";
    case Kind::kWait:
      return "wait";
    case Kind::kGap:
      return "gap";
    case Kind::kPause:
      return "pause";
    case Kind::kMark:
      return "mark";
    case Kind::kCounter:
      return "counter";
  }
  return "call";
}

bool has_start(Kind kind) { return kind == Kind::kCall || kind == Kind::kBegin; }
bool has_end(Kind kind) { return kind == Kind::kCall || kind == Kind::kEnd; }
bool is_note(Kind kind) { return kind == Kind::kMark || kind == Kind::kCounter; }
bool has_time(Kind kind) { return kind != Kind::kBegin && kind != Kind::kGap && !is_note(kind); }
bool has_longest(const ReplayLine& line) {
  return line.count > 1 && line.kind != Kind::kCycle && has_time(line.kind);
}

// Lines form a flat array with depths: a deep recursion as nested objects would overflow most parsers.
class JsonPrinter final : public ThreadPrinter {
 public:
  JsonPrinter(const Query& query, ThreadId thread, std::string& out) : query_(query), json_(out) {
    json_.begin_row();
    query.write_thread(json_, thread);
    json_.begin_array("calls");
  }

  void print(const ReplayLine& line, size_t depth) override {
    json_.begin_row();
    json_.field("kind", json_name(line.kind));
    json_.field("depth", depth);
    if (line.function != kNone) query_.write_function(json_, line.function);
    if (line.kind != Kind::kEnd) {
      json_.field("repeats", line.repeats);
      json_.field("count", line.count);
    }
    json_.field(line.kind == Kind::kEnd ? "end_ns" : "begin_ns", line.begin_ns);
    if (has_time(line.kind)) {
      json_.field("duration_ns", line.time.ns);
      json_.field("estimated", line.time.value().estimated);
      write_off_cpu(json_, line.off_cpu);
    }
    if (has_longest(line)) {
      json_.field("max_ns", line.longest.ns);
      json_.field("max_begin_ns", line.longest_begin_ns);
    }
    if (has_start(line.kind)) json_.field("start", wording_of(line.start).json);
    if (has_end(line.kind)) json_.field("end", wording_of(line.end).json);
    if (line.site != kNone) query_.write_site(json_, line.site);
    if (line.other_caller != kNone) json_.field("caller", query_.names().name(line.other_caller));
    if (line.kind == Kind::kGap) json_.field("lost_events", line.lost_events);
    if (line.kind == Kind::kMark) json_.field("text", line.detail->text);
    if (line.kind == Kind::kCounter) {
      json_.field("counter", line.detail->text);
      json_.field("value", line.detail->number);
    }
    if (has_end(line.kind) && line.detail) write_call_values(json_, line.detail->values);
    json_.end_object();
  }

  void finish() override {
    json_.end_array();
    json_.end_object();
  }

 private:
  const Query& query_;
  JsonWriter json_;
};

// What the text of all threads shares.
struct TextContext {
  const Query& query;
  std::vector<std::string> sites;  // Described on first use.
  bool any_line = false;
  bool any_estimate = false;
};

class TextPrinter final : public ThreadPrinter {
 public:
  TextPrinter(TextContext& context, ThreadId thread, std::string& out)
      : context_(context),
        query_(context.query),
        painter_(query_.painter()),
        out_(out),
        keeping_(query_.catalog().processes[query_.catalog().threads[thread].process].keeping) {
    context.any_line = true;
    painter_.paint(out_, Style::kHeading, query_.describe_thread(thread));
    out_ += '\n';
    painter_.cell(out_, Style::kFaint, "start", kStartWidth);
    painter_.cell(out_, Style::kFaint, "duration", Painter::kTimeWidth + 1);
    out_ += '\n';
  }

  void print(const ReplayLine& line, size_t depth) override {
    painter_.cell(out_, Style::kFaint, format_instant(line.begin_ns), kStartWidth);
    out_ += ' ';
    if (has_time(line.kind)) {
      painter_.time_cell(out_, line.time.value());
      context_.any_estimate = context_.any_estimate || line.time.value().estimated;
    } else {
      painter_.cell(out_, Style::kFaint, line.kind == Kind::kBegin ? "..." : "", Painter::kTimeWidth);
    }
    out_ += "  ";
    indent(depth);
    print_subject(line);
    if (line.repeats > 1) painter_.paint(out_, Style::kRepeat, fmt::format(" x{}", line.repeats));
    if (line.site != kNone) print_site(line.site);
    if (line.function != kNone) print_marks(line);
    if (has_longest(line)) print_spread(line);
    if (line.off_cpu.total() != 0) mark(Style::kFaint, off_cpu_text(line.off_cpu, line.time.value()));
    out_ += '\n';
    after_break_ |= any_call_ && (line.kind == Kind::kGap || line.kind == Kind::kPause);
    any_call_ |= line.function != kNone;
  }

 private:
  static constexpr size_t kStartWidth = 11;
  static constexpr size_t kMostIndents = 40;

  // Deep lines start again from the left, behind the number of levels left out, so that their length is
  // bounded.
  void indent(size_t depth) {
    const size_t levels = depth % kMostIndents;
    if (depth > levels) painter_.paint(out_, Style::kFaint, fmt::format("[+{}] ", depth - levels));
    out_.append(2 * levels, ' ');
  }

  void print_subject(const ReplayLine& line) {
    switch (line.kind) {
      case Kind::kEnd:
        painter_.paint(out_, Style::kFaint, "end of ");
        [[fallthrough]];
      case Kind::kCall:
      case Kind::kBegin:
        out_ += query_.names().label(line.function);
        if (line.detail) out_ += line.detail->text;
        break;
      case Kind::kCycle:
        painter_.paint(out_, Style::kRepeat, "(cycle)");
        break;
      case Kind::kWait:
        painter_.paint(out_, Style::kAlarm, "(waited for the recorder)");
        break;
      case Kind::kGap:
        print_gap(line.lost_events);
        break;
      case Kind::kPause:
        painter_.paint(out_, Style::kFaint, "(recording was off)");
        break;
      case Kind::kMark:
        painter_.paint(out_, Style::kHeading, "mark " + quoted_text(line.detail->text));
        break;
      case Kind::kCounter:
        painter_.paint(out_, Style::kHeading,
                       fmt::format("counter {} = {}", quoted_text(line.detail->text), line.detail->number));
        break;
    }
  }

  void print_gap(uint64_t events) {
    if (events == 0) {
      painter_.paint(out_, Style::kAlarm, "(gap: events are missing)");
    } else if (keeping_ == Keeping::kSlowCalls) {
      painter_.paint(out_, Style::kFaint, fmt::format("(gap: {} not kept)", count_of(events, "event")));
    } else {
      painter_.paint(out_, Style::kAlarm, fmt::format("(gap: {} lost)", count_of(events, "event")));
    }
  }

  void print_site(CallSiteId site) {
    std::string& text = context_.sites[site];
    if (text.empty()) text = "  " + query_.describe_site(site);
    painter_.paint(out_, Style::kIndirect, text);
  }

  void print_marks(const ReplayLine& line) {
    const TimeRange& range = query_.selection().options().range;
    if (!query_.catalog().functions[line.function].traced) mark(Style::kFaint, "untraced");
    if (has_start(line.kind)) {
      const bool cut = line.start == Call::Start::kBeforeTape && line.begin_ns == range.from_ns;
      mark(Style::kFaint, cut ? "began before the range" : text_of(line.start));
    }
    if (line.other_caller != kNone) mark(Style::kFaint, "from " + query_.names().label(line.other_caller));
    if (has_end(line.kind)) {
      const int64_t end_ns = line.kind == Kind::kEnd ? line.begin_ns : line.begin_ns + line.time.ns;
      const bool cut = line.end == Call::End::kUnfinished && end_ns == range.to_ns;
      const bool abrupt = !cut && line.end != Call::End::kInferred && line.end != Call::End::kSuspended;
      mark(abrupt ? Style::kAlarm : Style::kFaint, cut ? "ends after the range" : text_of(line.end));
    }
  }

  [[nodiscard]] std::string_view text_of(Call::Start start) const {
    if (start == Call::Start::kBeforeTape && after_break_) return "began earlier";
    return start == Call::Start::kResumed && keeping_ == Keeping::kSlowCalls ? "continued"
                                                                             : wording_of(start).text;
  }

  // `record --slow` also suspends a call when it leaves out its middle.
  [[nodiscard]] std::string_view text_of(Call::End end) const {
    return end == Call::End::kSuspended && keeping_ == Keeping::kSlowCalls ? "goes on later"
                                                                           : wording_of(end).text;
  }

  void mark(Style style, std::string_view text) {
    if (!text.empty()) painter_.paint(out_, style, fmt::format("  [{}]", text));
  }

  // Folding must not hide the one slow call among many, so say when it happened.
  void print_spread(const ReplayLine& line) {
    constexpr int64_t kWorthFindingNs = 10'000;
    MeasuredTime mean = line.time.value();
    mean.ns /= static_cast<int64_t>(line.count);
    context_.any_estimate = context_.any_estimate || line.longest.estimated;
    std::string text = "  (";
    if (line.count != line.repeats) text += fmt::format("{} in all, ", format_count(line.count));
    text += fmt::format("mean {}, max {}", format_time(mean), format_time(line.longest));
    if (line.longest.ns >= kWorthFindingNs) text += " at " + format_instant(line.longest_begin_ns);
    painter_.paint(out_, Style::kFaint, text += ')');
  }

  TextContext& context_;
  const Query& query_;
  const Painter& painter_;
  std::string& out_;
  Keeping keeping_;
  bool any_call_ = false;
  bool after_break_ = false;  // A gap or pause has followed a call.
};

// Elsewhere the lines show the progress, and a bar would be drawn among them or over a pager.
bool output_is_file() {
  struct stat status{};
  return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

void print_threads(Query& query, SequencerOptions options) {
  options.write = write_output;
  ReplaySequencer(query.selection().threads(), std::move(options)).run([&](CallSink& sink) {
    query.read(sink, output_is_file());
  });
}

void write_json(Query& query, SequencerOptions options) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  json.begin_array("threads");
  write_output(std::exchange(out, {}));
  options.separator = ",";
  options.make_printer = [&](ThreadId thread, std::string& text) {
    return std::make_unique<JsonPrinter>(query, thread, text);
  };
  print_threads(query, std::move(options));
  json.end_array();
  write_processes(query, json);
  write_slow_calls(query, json);
  query.finish_json(json, out);
}

void print_text(Query& query, SequencerOptions options) {
  TextContext context{query, std::vector<std::string>(query.catalog().call_sites.size())};
  std::string heading;
  print_slow_calls(query, heading);
  if (!heading.empty()) write_output(heading + '\n');
  options.separator = "\n";
  options.make_printer = [&](ThreadId thread, std::string& text) {
    return std::make_unique<TextPrinter>(context, thread, text);
  };
  print_threads(query, std::move(options));
  std::string out = context.any_line ? "\n" : "No calls.\n";
  print_endings(query, out);
  if (context.any_estimate) query.painter().paint(out, Style::kFaint, estimate_legend(query.catalog()));
  write_output(out);
}

void show_replay(const ViewOptions& options, const ReplayOptions& replay) {
  Query::run(options, Untraced::kIndirectTargets, [&](Query& query) {
    SequencerOptions sequencing;
    sequencing.schedule = &query.trace().schedule();
    sequencing.folding.fold = !replay.no_fold;
    if (options.json) {
      write_json(query, std::move(sequencing));
    } else {
      print_text(query, std::move(sequencing));
    }
  });
}

}  // namespace

void declare_replay(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  const auto options = std::make_shared<ReplayOptions>();
  declare_tapes(command, *view);
  declare_style(command, *view);
  command.flag("--no-fold", options->no_fold, "Show repeated calls one by one");
  declare_filters(command, *view, kReplayExamples);
  command.action = [=] {
    show_replay(*view, *options);
    return 0;
  };
}

}  // namespace calltape
