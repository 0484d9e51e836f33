// `calltape explain`: why the slowest calls were slow.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>

#include "tools/analysis/causes.h"
#include "tools/analysis/estimate_legend.h"
#include "tools/analysis/off_cpu_text.h"
#include "tools/analysis/outliers.h"
#include "tools/analysis/quantities.h"
#include "tools/analysis/safe_text.h"
#include "tools/analysis/value_text.h"
#include "tools/cli/commands.h"
#include "tools/cli/json_rows.h"
#include "tools/cli/named_functions.h"
#include "tools/cli/query.h"

namespace calltape {
namespace {

constexpr const char* kExplainExamples = R"(Examples:
  calltape explain                          the worst outliers, or the calls that `record --slow` kept
  calltape explain run.tape handle_request  the slowest calls of one function
  calltape explain --thread worker --top 10 more of them, on some threads

Build with `calltape cc --calls 'pthread_mutex_*'` to learn who held a lock that a call waited for.)";

constexpr size_t kUsualCount = 3;

struct Finding {
  Outlier outlier;
  CallProfile profile;
  Explanation explanation;
  std::vector<Contention> contentions;

  [[nodiscard]] MeasuredTime duration() const {
    return {outlier.call.end_ns - outlier.call.begin_ns, outlier.call.estimated};
  }
  [[nodiscard]] OffCpu off_cpu() const { return OffCpu(profile.off_cpu) += profile.off_cpu_in_waits; }
  [[nodiscard]] bool has_typical() const { return !outlier.typical.empty(); }
  [[nodiscard]] bool has_few_peers() const { return outlier.function_calls <= OutlierSearch::kEnoughPeers; }
};

// One reading chooses the calls, and a second looks inside them. A third is for the holders of locks.
std::vector<Finding> investigate(Query& query, const std::vector<FunctionId>& functions, size_t count) {
  OutlierSearch search(query.catalog(), functions, count);
  query.read(search);
  std::vector<Finding> findings;
  for (Outlier& outlier : search.finish()) findings.push_back({std::move(outlier), {}, {}, {}});
  if (findings.empty()) return findings;

  CallProfiler profiler(query.catalog(), query.trace().schedule());
  std::map<FunctionId, CallProfile> typical;
  for (Finding& finding : findings) {
    const FunctionId function = finding.outlier.call.function;
    profiler.watch(function, finding.outlier.call.serial, finding.profile);
    for (const uint64_t serial : finding.outlier.typical) profiler.watch(function, serial, typical[function]);
  }
  query.read(profiler);

  std::vector<Contention*> contentions;
  for (Finding& finding : findings) {
    finding.explanation = find_causes(finding.profile, typical[finding.outlier.call.function]);
    const int64_t extra_ns = finding.duration().ns - finding.explanation.typical.ns;
    finding.contentions =
        contentions_of(finding.profile.lock_waits, std::max<int64_t>(extra_ns / 10, 10'000));
    for (Contention& contention : finding.contentions) {
      if (contention.waits.front().address != 0) contentions.push_back(&contention);
    }
  }
  if (!contentions.empty()) {
    LockHolderSearch holders(query.catalog(), contentions);
    query.read_unfiltered(holders);
    holders.finish();
  }
  return findings;
}

class JsonExplanation {
 public:
  explicit JsonExplanation(const Query& query) : query_(query), json_(out_) {}

  void write(std::span<const Finding> findings) {
    json_.begin_object();
    write_rows(json_, "calls", findings, [this](const Finding& finding) { write_finding(finding); });
    query_.finish_json(json_, out_);
  }

 private:
  void write_names(std::string_view key, std::span<const FunctionId> functions) {
    json_.begin_array(key);
    for (const FunctionId id : functions) json_.value(query_.names().name(id));
    json_.end_array();
  }

  void write_finding(const Finding& finding) {
    const Call& call = finding.outlier.call;
    query_.write_function(json_, call.function);
    query_.write_thread(json_, call.thread);
    json_.field("begin_ns", call.begin_ns);
    json_.field("duration_ns", finding.duration().ns);
    json_.field("estimated", call.estimated);
    write_off_cpu(json_, finding.off_cpu());
    json_.field("unfinished", call.end == Call::End::kUnfinished);
    if (finding.profile.values) write_call_values(json_, *finding.profile.values);
    if (finding.outlier.kept != nullptr) json_.field("rule", finding.outlier.kept->rule);
    write_names("callers", finding.profile.callers);
    json_.field("function_calls", finding.outlier.function_calls);
    json_.field("compared_calls", finding.outlier.typical.size());
    json_.field("typical_ns",
                finding.has_typical() ? std::optional(finding.explanation.typical.ns) : std::nullopt);
    write_rows(json_, "causes", finding.explanation.causes,
               [this](const Cause& cause) { write_cause(cause); });
    write_rows(json_, "locks", finding.contentions, [this](const Contention& lock) { write_lock(lock); });
  }

  void write_cause(const Cause& cause) {
    static constexpr auto kKinds =
        std::to_array<std::string_view>({"new", "more_frequent", "slower", "own_code", "callee", "recorder",
                                         "suspended", "missing", "preempted", "interrupted"});
    json_.field("kind", kKinds[static_cast<size_t>(cause.kind)]);
    write_names("path", cause.path);
    write_names("mostly_in", cause.inside);
    json_.field("extra_ns", cause.extra().ns);
    json_.field("estimated", cause.extra().estimated);
    json_.field("time_ns", cause.time.ns);
    if (query_.trace().schedule().is_known()) json_.field("blocked_ns", cause.blocked_ns);
    json_.field("typical_ns", cause.typical_time.ns);
    json_.field("calls", cause.calls);
    json_.field("typical_calls", cause.typical_calls);
  }

  void write_lock(const Contention& lock) {
    const LockWait& wait = lock.waits.front();
    json_.field("function", query_.names().name(wait.function));
    json_.field("address",
                wait.address != 0 ? std::optional(fmt::format("{:#x}", wait.address)) : std::nullopt);
    json_.field("waits", lock.waits.size());
    json_.field("waited_ns", lock.waited_ns);
    write_rows(json_, "holders", lock.holders, [this](const LockHolder& holder) {
      query_.write_thread(json_, holder.thread);
      write_names("stack", holder.stack);
      json_.field("holds", holder.holds);
      json_.field("held_ns", holder.held_ns);
      json_.field("since_ns", holder.since_ns);
      json_.field("shared", holder.shared);
      json_.field("other_process", holder.other_process);
      if (holder.busy_in != kNone) json_.field("mostly_in", query_.names().name(holder.busy_in));
    });
  }

  const Query& query_;
  std::string out_;
  JsonWriter json_;
};

// `3`, `2.5`, `0.03`, `1,200`
std::string format_ratio(double number) {
  return number < 10 ? fmt::format("{:.2g}", number)
                     : format_count(static_cast<uint64_t>(std::llround(number)));
}

// Nothing for the plainest case, one call against one.
std::string calls_text(const Cause& cause) {
  const std::string calls = ", in " + count_of(cause.calls, "call");
  if (cause.typical_calls != 0 && cause.typical_calls != static_cast<double>(cause.calls))
    return calls + " against " + format_ratio(cause.typical_calls);
  return cause.calls > 1 ? calls : "";
}

class TextExplanation {
 public:
  explicit TextExplanation(const Query& query) : query_(query), painter_(query.painter()) {}

  void print(std::span<const Finding> findings, const std::vector<std::string>& tapes) {
    for (const Finding& finding : findings) {
      print_heading(finding);
      for (const Cause& cause : finding.explanation.causes) print_cause(finding, cause);
      for (const Contention& lock : finding.contentions) print_lock(lock);
      if (finding.profile.full)
        out_ += "  It has too many different callees, so some count as their callers' own code.\n";
      out_ += '\n';
      write_output_if_full(out_);
    }
    if (any_own_code_)
      painter_.paint(out_, Style::kFaint,
                     query_.trace().schedule().is_known()
                         ? "Own code includes page faults.\n"
                         : "Own code includes page faults, and time for which the thread was not running.\n");
    const Call& first = findings.front().outlier.call;
    std::string words;
    for (const std::string& tape : tapes)
      words += tape.find(' ') != std::string::npos ? " '" + printable(tape) + "'" : " " + printable(tape);
    constexpr int64_t kRounding = 999;
    painter_.paint(
        out_, Style::kFaint,
        fmt::format("`calltape replay{} --time {}..{}` shows what all threads did during the first.\n{}",
                    words, format_instant(first.begin_ns), format_instant(first.end_ns + kRounding),
                    any_estimate_ ? estimate_legend(query_.catalog()) : ""));
    write_output(out_);
  }

 private:
  static constexpr std::string_view kIndent = "             ";

  std::string time_text(MeasuredTime time) {
    any_estimate_ = any_estimate_ || time.estimated;
    return format_time(time);
  }

  // Library code on the way is left out, and so is the middle of a long chain.
  [[nodiscard]] std::string chain_text(std::span<const FunctionId> functions,
                                       std::string_view separator) const {
    constexpr size_t kEnd = 2;
    std::vector<std::string_view> labels;
    for (const FunctionId& id : functions) {
      const bool at_end = &id == &functions.back();
      if (at_end || !query_.catalog().functions[id].library) labels.push_back(query_.names().label(id));
    }
    if (labels.size() > 2 * kEnd + 1) *labels.erase(labels.begin() + kEnd, labels.end() - kEnd - 1) = "...";
    return fmt::to_string(fmt::join(labels, separator));
  }

  void print_heading(const Finding& finding) {
    const Call& call = finding.outlier.call;
    painter_.paint(out_, Style::kHeading, query_.names().label(call.function));
    if (finding.profile.values) out_ += call_values_text(*finding.profile.values);
    out_ += call.end == Call::End::kUnfinished ? " had not returned after " : " took ";
    painter_.paint(out_, Style::kAlarm, time_text(finding.duration()));
    if (const MeasuredTime typical = finding.explanation.typical; finding.has_typical()) {
      const double ratio =
          static_cast<double>(finding.duration().ns) / static_cast<double>(std::max<int64_t>(typical.ns, 1));
      out_ += fmt::format(", {} times the typical {}", format_ratio(ratio), time_text(typical));
    }
    query_.print_place(out_, call.function);
    out_ +=
        fmt::format("\n  at {} on {}", format_instant(call.begin_ns), query_.describe_thread(call.thread));
    if (!finding.profile.callers.empty()) out_ += ", from " + chain_text(finding.profile.callers, " <- ");
    out_ += '\n';
    if (const std::string text = off_cpu_text(finding.off_cpu(), finding.duration()); !text.empty())
      out_ += "  " + text + '\n';
    if (const SlowCall* kept = finding.outlier.kept) {
      out_ += fmt::format("  kept by --slow '{}', which {} broke\n", printable(kept->rule),
                          count_of(kept->over_limit, "call"));
    }
    if (call.start == Call::Start::kBeforeTape)
      out_ += "  It began before the tape, so this is only its last part.\n";
    if (!finding.has_typical()) {
      out_ += "  The tape has no ordinary call of it to compare with. Its time went to:\n";
    } else if (finding.has_few_peers()) {
      out_ += fmt::format("  The tape has only {} of it, which is too little to say what is typical.\n",
                          count_of(finding.outlier.function_calls, "call"));
    }
    if (finding.explanation.causes.empty()) out_ += "  No part of it stands out.\n";
  }

  std::string describe(const Finding& finding, const Cause& cause) {
    const std::string subject = cause.path.empty() ? query_.names().label(finding.outlier.call.function)
                                                   : chain_text(cause.path, " > ");
    const auto against_typical = [&] {
      return finding.has_typical()
                 ? fmt::format(", {} against {}", time_text(cause.time), time_text(cause.typical_time))
                 : "";
    };
    switch (cause.kind) {
      case Cause::Kind::kNew:
        return fmt::format("{}: new, {}", subject, count_of(cause.calls, "call"));
      case Cause::Kind::kMoreFrequent:
        return fmt::format("{}: more frequent, {} against {}", subject, count_of(cause.calls, "call"),
                           format_ratio(cause.typical_calls));
      case Cause::Kind::kSlower:
        return fmt::format("{}: slower{}{}", subject, against_typical(), calls_text(cause));
      case Cause::Kind::kOwnCode:
        any_own_code_ = true;
        return fmt::format("{}: its own code{}{}", subject, against_typical(), calls_text(cause));
      case Cause::Kind::kCallee:
        return fmt::format("{}: {}", subject, count_of(cause.calls, "call"));
      case Cause::Kind::kRecorder:
        return "waiting for the recorder; a larger --backlog helps";
      case Cause::Kind::kMissing:
        return "not on the tape, which lacks the events of this part";
      case Cause::Kind::kPreempted:
        return "preempted: it was ready, but others had the CPU";
      case Cause::Kind::kInterrupted:
        return "interrupted";
      case Cause::Kind::kSuspended:
        break;
    }
    return "suspended, while its thread ran on another stack";
  }

  void print_cause(const Finding& finding, const Cause& cause) {
    painter_.cell(out_, Style::kVerySlow, (finding.has_typical() ? "+" : "") + time_text(cause.extra()),
                  kIndent.size() - 2);
    out_ += "  " + describe(finding, cause);
    if (cause.blocked_ns > cause.time.ns / 10) out_ += "; blocked for " + format_duration(cause.blocked_ns);
    if (!cause.inside.empty()) out_ += "; mostly in " + chain_text(cause.inside, " > ");
    out_ += '\n';
  }

  void print_lock(const Contention& lock) {
    constexpr size_t kMostHolders = 4;
    const LockWait& wait = lock.waits.front();
    out_ += fmt::format("  It waited {} in {}", format_duration(lock.waited_ns),
                        query_.names().label(wait.function));
    if (wait.address == 0) {
      const std::string& name = query_.catalog().functions[wait.function].name;
      out_ += fmt::format(". Build with --calls '{}*' to learn who held the lock.\n",
                          name.substr(0, name.rfind('_') + 1));
      return;
    }
    out_ += fmt::format(" for the lock at {:#x}{}\n", wait.address,
                        lock.holders.empty() ? ". No call on the tape held it then." : ", held for");
    for (const LockHolder& holder :
         std::span(lock.holders).first(std::min(lock.holders.size(), kMostHolders))) {
      painter_.cell(out_, Style::kVerySlow, format_duration(holder.held_ns), kIndent.size() - 2);
      out_ += "  by " + query_.describe_thread(holder.thread);
      if (!holder.stack.empty()) out_ += " in " + chain_text(holder.stack, " <- ");
      if (holder.shared) out_ += ", for reading";
      if (holder.holds > 1) out_ += ", " + count_of(holder.holds, "time");
      if (holder.busy_in != kNone && (holder.stack.empty() || holder.busy_in != holder.stack.front()))
        out_ += "; mostly in " + query_.names().label(holder.busy_in);
      if (holder.other_process) out_ += " (if the lock is in shared memory)";
      out_ += '\n';
    }
    if (lock.holders.size() > kMostHolders)
      out_ += fmt::format("{}... and {} more\n", kIndent, format_count(lock.holders.size() - kMostHolders));
  }

  const Query& query_;
  const Painter& painter_;
  std::string out_;
  bool any_estimate_ = false;
  bool any_own_code_ = false;
};

// A function may share its name with a file, such as the program itself, so existence is not enough.
bool names_a_tape(const std::string& word) {
  if (word.ends_with(".tape") || word.starts_with('/') || word.starts_with("./")) return true;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(word, ignored)) return false;
  std::string start(16, '\0');
  std::ifstream(word, std::ios::binary).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start.find("\bcalltape") != std::string::npos;  // The header's magic, after its length.
}

std::string nothing_found(const Query& query, const std::optional<std::string>& pattern) {
  if (pattern) return fmt::format("No calls of '{}'.\n", printable(*pattern));
  if (!query.catalog().slow_calls.empty())
    return "The calls that `record --slow` kept are not among those read.\n";
  return fmt::format(
      "No outliers: no function with over {} calls has one that took far longer than its median.\n"
      "`calltape explain TAPE FUNCTION` explains the slowest calls of any function.\n",
      OutlierSearch::kEnoughPeers);
}

void show_explanation(ViewOptions options, std::optional<uint32_t> top) {
  std::optional<std::string> pattern;
  if (!options.tapes.empty() && !names_a_tape(options.tapes.back())) {
    pattern = std::move(options.tapes.back());
    options.tapes.pop_back();
  }
  options.library_calls = true;  // `usleep` says more than "its own code".
  Query::run(options, Untraced::kAll, [&](Query& query) {
    const size_t kept = pattern ? 0 : query.catalog().slow_calls.size();
    const std::vector<Finding> findings =
        investigate(query, pattern ? functions_named(query, *pattern) : std::vector<FunctionId>(),
                    top.value_or(std::max(kept, kUsualCount)));
    if (options.json) {
      JsonExplanation(query).write(findings);
    } else if (findings.empty()) {
      write_output(nothing_found(query, pattern));
    } else {
      TextExplanation(query).print(findings, options.tapes);
    }
  });
}

}  // namespace

void declare_explain(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  const auto top = std::make_shared<std::optional<uint32_t>>();
  command.usage("[OPTIONS] [TAPE...] [PAT]");
  declare_tapes(command, *view);
  declare_style(command, *view);
  command.parsed("--top", "N", *top, parse_count,
                 "Explain up to N calls (default: 3, or all that were kept)");
  declare_filters(command, *view, kExplainExamples);
  command.action = [=] {
    show_explanation(*view, *top);
    return 0;
  };
}

}  // namespace calltape
