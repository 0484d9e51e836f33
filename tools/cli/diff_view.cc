// `calltape diff`: what changed between two runs, or two sets of runs.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "tools/analysis/diff_checks.h"
#include "tools/analysis/estimate_legend.h"
#include "tools/analysis/quantities.h"
#include "tools/analysis/safe_text.h"
#include "tools/cli/commands.h"
#include "tools/cli/json_rows.h"
#include "tools/cli/tape_comparison.h"

namespace calltape {
namespace {

constexpr const char* kDiffExamples = R"(Examples:
  calltape diff old.tape new.tape                   what changed?
  calltape diff old-*.tape --vs new-*.tape          several runs a side tell changes from noise better
  calltape diff old.tape new.tape --fail-on 'edges,calls>10%,time>20%'

The checks are new, lost, retargeted, edges (all three), sequence, calls and time. The last two take a
limit, as in 'calls>100' or 'time>5ms'. The status is 3 if one fails, and 4 if a tape lacks events.)";

constexpr int kFailedStatus = 3;
constexpr int kUndecidedStatus = 4;
constexpr std::array<std::string_view, 2> kSideNames = {"A", "B"};

struct DiffOptions {
  std::vector<std::string> second_side;
  std::vector<std::string> checks;
  std::optional<uint32_t> top;
};

std::string percent_text(const Change& change) {
  if (change.before == 0) return change.after == 0 ? "0%" : "new";
  const double percent = 100 * static_cast<double>(change.growth()) / static_cast<double>(change.before);
  return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
}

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

class JsonDiff {
 public:
  JsonDiff(const TapeComparison& diff, size_t top) : diff_(diff), top_(top), json_(out_) {}

  void write(const std::vector<DiffCheck>& checks) {
    const RunDiff& runs = diff_.runs;
    json_.begin_object();
    write_side("a", 0);
    write_side("b", 1);
    write_edges("new_edges", runs.new_edges);
    write_edges("lost_edges", runs.lost_edges);
    write_rows(json_, "retargeted", top_of(runs.retargeted), [this](const Retargeting& pointer) {
      write_name("caller", pointer.caller);
      write_site(pointer.site);
      write_edges("lost", pointer.lost);
      write_edges("gained", pointer.gained);
    });
    json_.field("unsteady_edges", runs.unsteady_edges);
    write_changes("counts", runs.counts, "");
    write_changes("times", runs.times, "_ns");
    write_changes("doubtful_times", runs.doubtful_times, "_ns");
    if (runs.all_cpu) write_changes("cpu_times", runs.cpu_times, "_ns");
    json_.field("noise_ns", runs.all_time.noise);
    write_sequences();
    write_rows(json_, "checks", checks, [this](const DiffCheck& check) {
      json_.field("check", check.text);
      json_.field("failed", check.fails(diff_.runs, diff_.sequences));
    });
    json_.field("lost_events", lost_events_);
    json_.field("whole", diff_.is_whole());
    json_.field("problems", diff_.problems());
    json_.end_object();
    write_output(out_ += '\n');
  }

 private:
  template <typename Item>
  [[nodiscard]] std::span<const Item> top_of(const std::vector<Item>& items) const {
    return std::span(items).first(std::min(items.size(), top_));
  }

  void begin_object(std::string_view key) {
    json_.key(key);
    json_.begin_object();
  }

  void write_name(FunctionKey key) {
    if (key == kNone) return json_.value(std::nullopt);
    const auto [query, id] = diff_.function(key);
    json_.value(query.names().name(id));
  }

  void write_name(std::string_view field, FunctionKey key) {
    json_.key(field);
    write_name(key);
  }

  void write_side(std::string_view key, size_t side) {
    begin_object(key);
    write_rows(json_, "tapes", diff_.sides[side].tapes, [this](const TapeComparison::Tape& tape) {
      json_.field("path", tape.path);
      json_.field("lost_events", tape.lost_events);
      json_.field("whole", tape.whole);
      lost_events_ += tape.lost_events;
    });
    json_.field("calls", side == 0 ? diff_.runs.all_calls.before : diff_.runs.all_calls.after);
    json_.field("time_ns", side == 0 ? diff_.runs.all_time.before : diff_.runs.all_time.after);
    if (const std::optional<Change>& cpu = diff_.runs.all_cpu)
      json_.field("cpu_ns", side == 0 ? cpu->before : cpu->after);
    json_.field("repeatable", diff_.sides[side].repeatable);
    json_.end_object();
  }

  void write_site(const CallSite* site) {
    if (site == nullptr) return;
    begin_object("site");
    json_.field("file", site->file);
    json_.field("line", site->line);
    json_.field("via", site->via);
    json_.end_object();
  }

  void write_edges(std::string_view key, const std::vector<EdgeChange>& edges) {
    write_rows(json_, key, top_of(edges), [this](const EdgeChange& edge) {
      write_name("caller", edge.caller);
      write_name("callee", edge.callee);
      json_.field("calls", edge.calls);
      write_site(edge.site);
    });
  }

  void write_changes(std::string_view key, const std::vector<Change>& changes, const std::string& unit) {
    write_rows(json_, key, top_of(changes), [&](const Change& change) {
      const auto [query, id] = diff_.function(change.function);
      query.write_function(json_, id);
      json_.field("a" + unit, change.before);
      json_.field("b" + unit, change.after);
      json_.field("noise" + unit, change.noise);
      json_.field("estimated", change.estimated);
    });
  }

  void write_way(std::string_view key, size_t side, const Parting::Side& way) {
    begin_object(key);
    diff_.first(side).write_thread(json_, way.thread);
    write_name("next", way.next);
    json_.field("returns", way.returns);
    json_.field("time_ns", way.time_ns);
    json_.end_object();
  }

  void write_sequences() {
    const SequenceDiff& sequences = diff_.sequences;
    json_.field("equal_threads", sequences.equal_threads);
    json_.field("differing_threads", sequences.differing_threads);
    write_rows(json_, "partings", top_of(sequences.partings), [this](const Parting& parting) {
      json_.field("common_calls", parting.common_calls);
      json_.begin_array("stack");
      std::for_each(parting.stack.rbegin(), parting.stack.rend(),
                    [this](FunctionKey key) { write_name(key); });
      json_.end_array();
      json_.field("at_gap", parting.at_gap);
      write_way("a", 0, parting.before);
      write_way("b", 1, parting.after);
    });
    write_rows(json_, "threads_only_in_a", top_of(sequences.only_before),
               [this](ThreadId id) { diff_.first(0).write_thread(json_, id); });
    write_rows(json_, "threads_only_in_b", top_of(sequences.only_after),
               [this](ThreadId id) { diff_.first(1).write_thread(json_, id); });
  }

  const TapeComparison& diff_;
  size_t top_;
  std::string out_;
  JsonWriter json_;
  uint64_t lost_events_ = 0;
};

// Warns of each check that fails, and returns the exit status.
int judge(const TapeComparison& diff, const std::vector<DiffCheck>& checks) {
  int status = 0;
  for (const DiffCheck& check : checks) {
    if (!check.fails(diff.runs, diff.sequences)) continue;
    status = kFailedStatus;
    std::string sentence = fmt::format("The check '{}' fails", check.text);
    if (const std::vector<Change> offenders = check.offenders(diff.runs); !offenders.empty()) {
      std::string name = "the whole run";
      if (offenders.front().function != kNone) {
        const auto [query, id] = diff.function(offenders.front().function);
        name = query.names().name(id);
      }
      sentence += fmt::format(": {} {}", name, percent_text(offenders.front()));
      if (offenders.size() > 1) sentence += fmt::format(", and {} more", format_count(offenders.size() - 1));
    }
    print_warning(sentence + ".");
  }
  if (checks.empty() || diff.is_whole()) return status;
  print_warning("The checks cannot be decided, because a tape is not a whole run.");
  return kUndecidedStatus;
}

std::array<std::vector<std::string>, 2> sides_of(const ViewOptions& view, const DiffOptions& options) {
  if (!view.tapes.empty() && !options.second_side.empty()) return {view.tapes, options.second_side};
  if (view.tapes.size() == 2) return {std::vector{view.tapes[0]}, std::vector{view.tapes[1]}};
  throw UsageError("give two tapes, or several a side as in `calltape diff A... --vs B...`");
}

int show_diff(const ViewOptions& view, const DiffOptions& options) {
  constexpr uint32_t kUsualRows = 10;
  std::vector<DiffCheck> checks;
  try {
    for (const std::string& text : options.checks)
      std::ranges::move(parse_diff_checks(text), std::back_inserter(checks));
  } catch (const std::runtime_error& error) {
    throw UsageError(fmt::format("--fail-on: {}", error.what()));
  }
  const TapeComparison diff(view, sides_of(view, options));
  try {
    if (view.json) {
      JsonDiff(diff, options.top.value_or(UINT32_MAX)).write(checks);
    } else {
      TextDiff(diff, options.top.value_or(kUsualRows)).print();
    }
  } catch (const OutputClosed&) {  // NOLINT(bugprone-empty-catch): `| head` must not let a check pass.
  }
  std::ranges::for_each(diff.problems(), print_warning);
  return judge(diff, checks);
}

}  // namespace

void declare_diff(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  const auto options = std::make_shared<DiffOptions>();
  command.usage("[OPTIONS] A B\n       calltape diff [OPTIONS] A... --vs B...");
  command.arguments("TAPE", view->tapes, "The old run and the new one; with --vs, the old runs");
  command.arguments("--vs", options->second_side, "The new runs");
  declare_style(command, *view);
  command.parsed("--top", "N", options->top, parse_count,
                 "Show N rows of each list (default: 10; all in JSON)");
  command.repeated("--fail-on", "CHECKS", options->checks, "End with status 3 on such a difference");
  declare_filters(command, *view, kDiffExamples);
  command.action = [=] { return show_diff(*view, *options); };
}

}  // namespace calltape
