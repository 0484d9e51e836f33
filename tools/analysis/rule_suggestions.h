// Chooses the functions that cost most to trace and show least: `calltape report --suggest-rules`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/statistics.h"
#include "tools/calls/call_stream.h"

namespace calltape {

struct Suggestion {
  // Why skipping a short and frequent function is not advised.
  enum class Obstacle : uint8_t {
    kNone,
    kCalledThroughPointer,  // These three would make each call of it cost two readings of the clock.
    kCalledFromAfar,
    kCallsOut,
    kRecursive,  // Its calls are short one by one, but may be all that the program does.
    kHasValues,
    kNoPattern
  };

  FunctionId function = kNone;
  Obstacle obstacle = Obstacle::kNone;
  std::string pattern;  // As a rules file spells it.
  uint64_t calls = 0;
  MeasuredTime self;
  double usual_self_ns = 0;    // Of one call.
  bool within_budget = false;  // The better rules leave time that it may hide.
};

struct Suggestions {
  std::vector<Suggestion> functions;  // The most calls for the least time come first.
  uint64_t all_calls = 0;
  int64_t all_ns = 0;
};

class RuleAdviser final : public CallSink {
 public:
  explicit RuleAdviser(const Catalog& catalog);

  void open(const Call& call) override {
    note_caller(call);
    statistics_.open(call);
  }
  void close(const Call& call) override { statistics_.close(call); }
  void leaf(const Call& call) override {
    note_caller(call);
    statistics_.leaf(call);
  }
  void abandon(const Call& call) override { statistics_.abandon(call); }
  void thread_ended(ThreadId thread) override { statistics_.thread_ended(thread); }

  Suggestions finish();

 private:
  struct Callers {
    uint64_t through_pointer = 0;
    uint64_t itself = 0;
  };

  void note_caller(const Call& call) {
    if (call.site != kNone && !catalog_.call_sites[call.site].callback)
      ++callers_[call.function].through_pointer;
    if (call.caller == call.function) ++callers_[call.function].itself;
  }
  [[nodiscard]] Suggestion::Obstacle obstacle_for(const FunctionStatistics& row) const;

  const Catalog& catalog_;
  Statistics statistics_;
  std::vector<Callers> callers_;
};

struct RuleSet {
  std::vector<Suggestion> rules;
  std::vector<Suggestion> kept;  // The most frequent first.
  uint64_t calls_saved = 0;
  size_t further_rules = 0;
  uint64_t further_calls = 0;
  TimeSum hidden;
};

// The best `top` rules or, for SIZE_MAX, those within the budget.
RuleSet choose_rules(const Suggestions& suggestions, size_t top);

// A pattern for a rules file that selects this function of `functions` and no other, if there is one.
std::optional<std::string> exact_pattern(const std::vector<Function>& functions, FunctionId id);

}  // namespace calltape
