#include <fmt/format.h>

#include <array>
#include <span>

#include "tools/text/off_cpu_text.h"
#include "tools/text/value_text.h"
#include "tools/views/explain.h"

namespace calltape {
namespace {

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
                                         "suspended", "missing", "preempted", "interrupted", "runtime"});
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

}  // namespace

void write_explanation(const Query& query, std::span<const Finding> findings) {
  JsonExplanation(query).write(findings);
}

}  // namespace calltape
