#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "tools/text/estimate_legend.h"
#include "tools/text/off_cpu_text.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"
#include "tools/text/value_text.h"
#include "tools/views/explain.h"

namespace calltape {
namespace {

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
      case Cause::Kind::kRuntime:
        return "calltape's runtime, which took a new block of memory or looked up a function";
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

}  // namespace

void print_explanation(const Query& query, std::span<const Finding> findings,
                       const std::vector<std::string>& tapes) {
  TextExplanation(query).print(findings, tapes);
}

}  // namespace calltape
