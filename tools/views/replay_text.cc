#include <fmt/format.h>

#include <memory>

#include "tools/text/call_wording.h"
#include "tools/text/estimate_legend.h"
#include "tools/text/off_cpu_text.h"
#include "tools/text/quantities.h"
#include "tools/text/snippet_cache.h"
#include "tools/text/value_text.h"
#include "tools/views/endings.h"
#include "tools/views/replay.h"
#include "tools/views/slow_calls.h"

namespace calltape {
namespace {

using Kind = ReplayLine::Kind;

// Says what the lines of one thread stand for: `parse x3  via kParsers[] at main.c:9  [threw]`.
class Describer {
 public:
  Describer(const Query& query, ThreadId thread)
      : query_(query),
        painter_(query.painter()),
        keeping_(query.catalog().processes[query.catalog().threads[thread].process].keeping) {}

  // Whether the text depends on nothing but the line's step and repeats.
  static bool is_plain(const ReplayLine& line) {
    return line.extras == nullptr && line.start <= Call::Start::kTailCalled && line.end <= Call::End::kJumped;
  }

  // Give it each line after describing that.
  void pass(const ReplayLine& line) {
    after_break_ |= any_call_ && (line.kind == Kind::kGap || line.kind == Kind::kPause);
    any_call_ |= line.function != kNone;
  }

  std::string describe(const ReplayLine& line) {
    print_subject(line);
    if (line.repeats > 1) painter_.paint(text_, Style::kRepeat, fmt::format(" x{}", line.repeats));
    if (line.site != kNone) painter_.paint(text_, Style::kIndirect, "  " + query_.describe_site(line.site));
    if (line.function != kNone) print_marks(line);
    return std::exchange(text_, {});
  }

 private:
  void print_subject(const ReplayLine& line) {
    switch (line.kind) {
      case Kind::kEnd:
        painter_.paint(text_, Style::kFaint, "end of ");
        [[fallthrough]];
      case Kind::kCall:
      case Kind::kBegin:
        text_ += query_.names().label(line.function);
        if (line.detail() != nullptr) text_ += line.detail()->text;
        break;
      case Kind::kCycle:
        painter_.paint(text_, Style::kRepeat, "(cycle)");
        break;
      case Kind::kWait:
        painter_.paint(text_, Style::kAlarm, "(waited for the recorder)");
        break;
      case Kind::kGap:
        print_gap(line.extras->lost_events);
        break;
      case Kind::kPause:
        painter_.paint(text_, Style::kFaint, "(recording was off)");
        break;
      case Kind::kMark:
        painter_.paint(text_, Style::kHeading, "mark " + quoted_text(line.detail()->text));
        break;
      case Kind::kCounter:
        painter_.paint(
            text_, Style::kHeading,
            fmt::format("counter {} = {}", quoted_text(line.detail()->text), line.detail()->number));
        break;
    }
  }

  void print_gap(uint64_t events) {
    if (events == 0) {
      painter_.paint(text_, Style::kAlarm, "(gap: events are missing)");
    } else if (keeping_ == Keeping::kSlowCalls) {
      painter_.paint(text_, Style::kFaint, fmt::format("(gap: {} not kept)", count_of(events, "event")));
    } else {
      painter_.paint(text_, Style::kAlarm, fmt::format("(gap: {} lost)", count_of(events, "event")));
    }
  }

  void print_marks(const ReplayLine& line) {
    const TimeRange& range = query_.selection().options().range;
    if (!query_.catalog().functions[line.function].traced) mark(Style::kFaint, "untraced");
    if (line.has_start()) {
      const bool cut = line.start == Call::Start::kBeforeTape && line.begin_ns == range.from_ns;
      mark(Style::kFaint, cut ? "began before the range" : text_of(line.start));
    }
    if (line.other_caller != kNone) mark(Style::kFaint, "from " + query_.names().label(line.other_caller));
    if (line.has_end()) {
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
    if (!text.empty()) painter_.paint(text_, style, fmt::format("  [{}]", text));
  }

  const Query& query_;
  const Painter& painter_;
  Keeping keeping_;
  std::string text_;
  bool any_call_ = false;
  bool after_break_ = false;  // A gap or pause has followed a call.
};

// What the text of all threads shares. Most parts of a line have been seen before.
struct TextContext {
  const Query& query;
  SnippetCache<std::pair<ReplayStep, uint64_t>> descriptions = {};  // With the repeats.
  SnippetCache<uint64_t> time_cells = {};
  SnippetCache<uint64_t> times = {};
  SnippetCache<uint64_t> counts = {};
  bool any_line = false;
  bool any_estimate = false;
};

class TextPrinter final : public ThreadPrinter {
 public:
  TextPrinter(TextContext& context, ThreadId thread, ByteBuffer& out)
      : context_(context), painter_(context.query.painter()), describer_(context.query, thread), out_(out) {
    context.any_line = true;
    std::string heading;
    painter_.paint(heading, Style::kHeading, context.query.describe_thread(thread));
    out_.append(heading, "\n", faint_cell("start", kStartWidth),
                faint_cell("duration", Painter::kTimeWidth + 1), "\n");
    const auto [before, after] = painter_.escapes(Style::kFaint);
    spread_begin_ = Snippet(std::string(before) + "  (");
    spread_end_ = Snippet(")" + std::string(after));
  }

  void print(const ReplayLine& line, size_t depth) override {
    // The usual line is looked up whole before any of it is written, which is much quicker.
    const bool usual = line.has_time() && depth < kMostIndents && Describer::is_plain(line);
    if (!usual) [[unlikely]]
      return print_any(line, depth);
    out_.append(start_cell(line.begin_ns), time_cell(line.time.value()), Spaces{2 * depth},
                description(line));
    if (line.has_longest()) print_spread(line);
    out_.append("\n");
    describer_.pass(line);
  }

 private:
  static constexpr size_t kStartWidth = 11;
  static constexpr size_t kMostIndents = 40;

  static uint64_t key_of(MeasuredTime time) {
    return static_cast<uint64_t>(time.ns) * 2 + (time.estimated ? 1 : 0);
  }

  [[nodiscard]] std::string faint_cell(std::string_view text, size_t width) const {
    std::string cell;
    painter_.cell(cell, Style::kFaint, text, width);
    return cell;
  }

  [[gnu::noinline]] void print_any(const ReplayLine& line, size_t depth) {
    if (line.has_time()) {
      out_.append(start_cell(line.begin_ns), time_cell(line.time.value()));
    } else {
      out_.append(start_cell(line.begin_ns),
                  faint_cell(line.kind == Kind::kBegin ? "..." : "", Painter::kTimeWidth), "  ");
    }
    // Deep lines start again from the left, behind the number of levels left out, so that their length is
    // bounded.
    if (depth >= kMostIndents) {
      const auto [before, after] = painter_.escapes(Style::kFaint);
      out_.append(before, "[+", depth - depth % kMostIndents, "] ", after);
      depth %= kMostIndents;
    }
    out_.append(Spaces{2 * depth});
    if (Describer::is_plain(line)) {
      out_.append(description(line));
    } else {
      out_.append(describer_.describe(line));
    }
    if (line.has_longest()) print_spread(line);
    if (line.extras != nullptr) print_off_cpu(line);
    out_.append("\n");
    describer_.pass(line);
  }

  [[gnu::always_inline]] const Snippet& description(const ReplayLine& line) {
    return context_.descriptions.get({line, line.repeats}, line.hash() + line.repeats * 37,
                                     [&] { return describer_.describe(line); });
  }

  [[gnu::always_inline]] const Snippet& start_cell(int64_t time_ns) {
    if (time_ns / 1000 != start_us_) [[unlikely]]
      set_start(time_ns);
    return start_cell_;
  }

  [[gnu::noinline]] void set_start(int64_t time_ns) {
    start_us_ = time_ns / 1000;
    start_cell_ = Snippet(faint_cell(format_instant(time_ns), kStartWidth) + ' ');
  }

  [[gnu::always_inline]] const Snippet& time_cell(MeasuredTime time) {
    context_.any_estimate |= time.estimated;
    return context_.time_cells.get(key_of(time), key_of(time), [&] {
      std::string cell;
      painter_.time_cell(cell, time);
      return cell + "  ";
    });
  }

  const Snippet& time_text(MeasuredTime time) {
    return context_.times.get(key_of(time), key_of(time), [&] { return format_time(time); });
  }

  // Folding must not hide the one slow call among many, so say when it happened.
  [[gnu::noinline]] void print_spread(const ReplayLine& line) {
    constexpr int64_t kWorthFindingNs = 10'000;
    MeasuredTime mean = line.time.value();
    mean.ns /= static_cast<int64_t>(line.count);
    context_.any_estimate |= line.longest.estimated;
    out_.append(spread_begin_);
    if (line.count != line.repeats)
      out_.append(context_.counts.get(line.count, line.count, [&] { return format_count(line.count); }),
                  " in all, ");
    out_.append("mean ", time_text(mean));
    out_.append(", max ", time_text(line.longest));
    if (line.longest.ns >= kWorthFindingNs) out_.append(" at ", format_instant(line.longest_begin_ns));
    out_.append(spread_end_);
  }

  void print_off_cpu(const ReplayLine& line) {
    if (line.extras->off_cpu.total() == 0) return;
    const std::string text = off_cpu_text(line.extras->off_cpu, line.time.value());
    const auto [before, after] = painter_.escapes(Style::kFaint);
    if (!text.empty()) out_.append(before, "  [", text, "]", after);
  }

  TextContext& context_;
  const Painter& painter_;
  Describer describer_;
  ByteBuffer& out_;
  int64_t start_us_ = INT64_MIN;
  Snippet start_cell_;
  Snippet spread_begin_;
  Snippet spread_end_;
};

}  // namespace

void print_replay(Query& query, SequencerOptions options) {
  TextContext context{query};
  std::string heading;
  print_slow_calls(query, heading);
  if (!heading.empty()) write_output(heading + '\n');
  options.separator = "\n";
  options.make_printer = [&](ThreadId thread, ByteBuffer& text) {
    return std::make_unique<TextPrinter>(context, thread, text);
  };
  print_threads(query, std::move(options));
  std::string out = context.any_line ? "\n" : "No calls.\n";
  print_endings(query, out);
  if (context.any_estimate) query.painter().paint(out, Style::kFaint, estimate_legend(query.catalog()));
  write_output(out);
}

}  // namespace calltape
