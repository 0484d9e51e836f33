#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <span>

#include "tools/text/call_wording.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"
#include "tools/text/value_text.h"
#include "tools/views/endings.h"
#include "tools/views/stack.h"

namespace calltape {
namespace {

// Recursion through this many frames is folded, once it has this many laps.
constexpr size_t kLongestLap = 32;
constexpr size_t kFewestFoldedLaps = 6;
constexpr size_t kWidestColumn = 60;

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

std::string place_of(const FrameName& name) {
  std::string source = short_location(name.file, name.line);
  if (name.function != kNone) return name.line_is_start && name.line != 0 ? source + "+" : source;
  const std::string binary = name.name.empty() ? "" : short_location(name.binary, 0);
  if (name.inlined || binary.empty()) return source;
  return source.empty() ? binary : fmt::format("{} in {}", source, binary);
}

class TextStacks final : public StackPrinter {
 public:
  TextStacks(const Query& query, bool picks_threads) : query_(query), picks_threads_(picks_threads) {}

  void begin_process(const Process& process) override {
    if (!out_.empty() || shown_any_) out_ += '\n';
    query_.painter().paint(out_, failed(process.ending) ? Style::kAlarm : Style::kPlain,
                           describe_end_of_process(process));
    out_ += '\n';
  }

  void add_thread(const ShownThread& thread) override {
    shown_any_ = true;
    print_heading(thread.known);
    print_frames(thread.stack);
    print_last_calls(thread);
  }

  void finish(const std::vector<std::string>& /*binary_problems*/) override {
    if (!shown_any_)
      out_ += !picks_threads_ ? "No thread was in a traced call, and no stack was saved.\n"
                              : "No thread that has a stack matches --thread.\n";
    if (shown_start_line_)
      query_.painter().paint(
          out_, Style::kFaint,
          "\n+ marks the first line of a function, where its present line is not known.\n");
    write_output(out_);
  }

 private:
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

  void print_last_calls(const ShownThread& thread) {
    const std::vector<SeenCall>& last = thread.last_calls;
    if (last.empty()) return;
    out_ += thread.calls_came_later() ? "  last calls, from just after that:\n" : "  last calls:\n";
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

  const Query& query_;
  bool picks_threads_;
  std::string out_;
  bool shown_any_ = false;
  bool shown_start_line_ = false;
};

}  // namespace

std::unique_ptr<StackPrinter> make_text_stack_printer(const Query& query, bool picks_threads) {
  return std::make_unique<TextStacks>(query, picks_threads);
}

}  // namespace calltape
