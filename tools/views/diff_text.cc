#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "tools/text/estimate_legend.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"
#include "tools/views/diff.h"

namespace calltape {
namespace {

constexpr std::array<std::string_view, 2> kSideNames = {"A", "B"};

class TextDiff {
 public:
  TextDiff(const TapeComparison& diff, size_t top)
      : diff_(diff), painter_(diff.first(0).painter()), top_(top) {}

  void print() {
    const RunDiff& runs = diff_.runs;
    print_sides();
    print_list("New edges", runs.new_edges, [this](const EdgeChange& edge) { print_edge(edge); });
    print_list("Lost edges", runs.lost_edges, [this](const EdgeChange& edge) { print_edge(edge); });
    print_list("Retargeted pointers", runs.retargeted,
               [this](const Retargeting& one) { print_pointer(one); });
    print_changes("Changed counts", runs.counts, false);
    print_changes("Changed self times", runs.times, true);
    print_changes("Self times that differ, but within the noise", runs.doubtful_times, true);
    print_changes("Changed CPU times", runs.cpu_times, true);
    print_sequences();
    std::string notes;
    if (runs.unsteady_edges > 0)
      notes += fmt::format("Left out: {} that only some runs of one side have.\n",
                           count_of(runs.unsteady_edges, "edge"));
    if (!has_repeats() && (!runs.counts.empty() || !runs.doubtful_times.empty()))
      notes +=
          "One run a side cannot show what varies by itself. Give several: calltape diff A... --vs B...\n";
    if (any_estimate_)
      notes += estimate_legend(diff_.first(is_timed_exactly(diff_.first(0).catalog()) ? 1 : 0).catalog());
    if (!notes.empty()) painter_.paint(out_ += '\n', Style::kFaint, notes);
    write_output(out_);
  }

 private:
  static constexpr size_t kWidth = 12;

  [[nodiscard]] bool has_repeats() const {
    return diff_.sides[0].tapes.size() + diff_.sides[1].tapes.size() > 2;
  }

  [[nodiscard]] std::string label(FunctionKey key) const {
    if (key == kNone) return "(no caller)";
    const auto [query, id] = diff_.function(key);
    return query.names().label(id);
  }

  static std::string site_text(const CallSite* site) {
    return site != nullptr ? "  via " + call_site_text(*site) : "";
  }

  void print_sides() {
    const RunDiff& runs = diff_.runs;
    for (size_t side = 0; side < 2; ++side) {
      const std::vector<TapeComparison::Tape>& tapes = diff_.sides[side].tapes;
      const auto of_side = [side](const Change& change) { return side == 0 ? change.before : change.after; };
      out_ +=
          fmt::format("{}: {}{}, {}, {} in all\n", kSideNames[side], printable(tapes.front().path),
                      tapes.size() > 1 ? fmt::format(" and {} more, by their medians", tapes.size() - 1) : "",
                      count_of(of_side(runs.all_calls), "call"), format_duration(of_side(runs.all_time)));
    }
    const bool same_edges = runs.new_edges.empty() && runs.lost_edges.empty() && runs.retargeted.empty();
    out_ += fmt::format("Edges {}. Counts {}. Time {}, {} the noise of {}.\n",
                        same_edges ? "are the same" : "differ",
                        !runs.counts.empty() ? "differ"
                        : has_repeats()      ? "agree"
                                             : "are the same",
                        percent_text(runs.all_time), runs.all_time.is_real() ? "beyond" : "within",
                        format_duration(runs.all_time.noise));
    if (runs.all_cpu && runs.all_cpu->is_real()) {
      out_ += fmt::format("CPU time {}, from {} to {}.\n", percent_text(*runs.all_cpu),
                          format_duration(runs.all_cpu->before), format_duration(runs.all_cpu->after));
    }
  }

  template <typename Item, typename PrintItem>
  void print_list(const std::string& title, const std::vector<Item>& items, PrintItem print_item) {
    if (items.empty()) return;
    painter_.paint(out_ += '\n', Style::kHeading, title);
    out_ += '\n';
    for (const Item& item : std::span(items).first(std::min(items.size(), top_))) {
      print_item(item);
      write_output_if_full(out_);
    }
    if (items.size() > top_)
      painter_.paint(out_, Style::kFaint,
                     fmt::format("  ... and {} more\n", format_count(items.size() - top_)));
  }

  void print_edge(const EdgeChange& edge) {
    painter_.cell(out_, Style::kPlain, format_count(edge.calls), kWidth);
    out_ += fmt::format("  {} -> {}", label(edge.caller), label(edge.callee));
    painter_.paint(out_, Style::kIndirect, site_text(edge.site));
    out_ += '\n';
  }

  void print_pointer(const Retargeting& pointer) {
    out_ += "  " + label(pointer.caller);
    painter_.paint(out_, Style::kIndirect, site_text(pointer.site));
    out_ += '\n';
    for (const auto& [sign, targets] : {std::pair("-", &pointer.lost), std::pair("+", &pointer.gained)}) {
      for (const EdgeChange& target : *targets) {
        painter_.cell(out_, Style::kPlain, sign + format_count(target.calls), kWidth);
        out_ += fmt::format("  {}\n", label(target.callee));
      }
    }
  }

  void print_changes(std::string_view title, const std::vector<Change>& changes, bool are_times) {
    const bool has_noise = are_times || has_repeats();
    const std::string heading =
        fmt::format("{0}\n{2:>{1}}{3:>{1}}{4:>{1}}{5:>{6}}  function", title, kWidth, "A", "B", "change",
                    has_noise ? "noise" : "", has_noise ? kWidth : 0);
    print_list(heading, changes, [&](const Change& change) {
      const auto cell = [&](int64_t number, bool estimated) {
        out_ += ' ';
        painter_.cell(out_, Style::kPlain,
                      are_times ? format_time({number, estimated}) : format_count(number), kWidth - 1);
      };
      cell(change.before, change.estimated);
      cell(change.after, change.estimated);
      painter_.cell(out_, change.is_real() && change.growth() > 0 ? Style::kAlarm : Style::kPlain,
                    percent_text(change), kWidth);
      if (has_noise) cell(change.noise, false);
      const auto [query, id] = diff_.function(change.function);
      query.print_place(out_ += "  " + query.names().label(id), id);
      out_ += '\n';
      any_estimate_ = any_estimate_ || change.estimated;
    });
  }

  void print_parting(const Parting& parting) {
    constexpr size_t kMostFrames = 8;
    out_ += fmt::format("  after {}", count_of(parting.common_calls, "call"));
    for (size_t shown = 0; shown < std::min(parting.stack.size(), kMostFrames); ++shown)
      out_ += (shown == 0 ? ", in " : " <- ") + label(parting.stack[parting.stack.size() - 1 - shown]);
    if (parting.stack.size() > kMostFrames)
      out_ += fmt::format(" <- {} more", format_count(parting.stack.size() - kMostFrames));
    out_ += parting.at_gap ? " (events are missing up to here)\n" : "\n";
    for (size_t side = 0; side < 2; ++side) {
      const Parting::Side& way = side == 0 ? parting.before : parting.after;
      const std::string deed = way.next == kNone
                                   ? "makes no more calls"
                                   : (way.returns ? "returns, and next calls " : "calls ") + label(way.next);
      out_ += fmt::format("    {} {}", kSideNames[side], deed);
      painter_.paint(out_, Style::kFaint,
                     fmt::format("  {} {} on {}", way.next == kNone ? "after" : "at",
                                 format_instant(way.time_ns), diff_.first(side).describe_thread(way.thread)));
      out_ += '\n';
    }
  }

  void print_sequences() {
    const SequenceDiff& sequences = diff_.sequences;
    if (!sequences.differs()) {
      out_ += fmt::format("\nThe call sequences are the same, on {}.\n",
                          count_of(sequences.equal_threads, "thread"));
    }
    print_list(fmt::format("The call sequences part, on {} of {}", sequences.differing_threads,
                           count_of(sequences.differing_threads + sequences.equal_threads, "thread")),
               sequences.partings, [this](const Parting& parting) { print_parting(parting); });
    for (size_t side = 0; side < 2; ++side) {
      print_list(fmt::format("Threads only in {}", kSideNames[side]),
                 side == 0 ? sequences.only_before : sequences.only_after,
                 [&](ThreadId id) { out_ += fmt::format("  {}\n", diff_.first(side).describe_thread(id)); });
    }
    for (size_t side = 0; side < 2; ++side) {
      if (!diff_.sides[side].repeatable)
        out_ += fmt::format("That is for the first run of {}. Its runs also part from each other.\n",
                            kSideNames[side]);
    }
  }

  const TapeComparison& diff_;
  const Painter& painter_;
  size_t top_;
  std::string out_;
  bool any_estimate_ = false;
};

}  // namespace

std::string percent_text(const Change& change) {
  if (change.before == 0) return change.after == 0 ? "0%" : "new";
  const double percent = 100 * static_cast<double>(change.growth()) / static_cast<double>(change.before);
  return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
}

void print_diff(const TapeComparison& diff, size_t top) { TextDiff(diff, top).print(); }

}  // namespace calltape
