// The filters that all views share, resolved against the functions and threads of a tape.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/filter/value_condition.h"
#include "tools/text/display_names.h"
#include "tools/text/quantities.h"

namespace calltape {

struct FilterOptions {
  std::vector<std::string> functions;    // Keep only their calls and all beneath.
  std::vector<std::string> hidden;       // Drop their frames, and keep what they call.
  std::vector<std::string> threads;      // Ids, or patterns for names.
  std::vector<std::string> value_tests;  // Keep only calls that pass all of these, and all beneath.
  uint32_t depth = std::numeric_limits<uint32_t>::max();  // How many levels of shown calls to keep.
  int64_t min_time_ns = 0;
  TimeRange range;
  bool no_library = false;

  bool operator==(const FilterOptions&) const = default;
  [[nodiscard]] bool keeps_everything() const { return *this == FilterOptions(); }
  [[nodiscard]] bool picks_calls() const { return !functions.empty() || !value_tests.empty(); }
};

// As --thread takes it: an id, a name, or a pattern for names.
bool thread_matches(const std::string& pattern, uint32_t tid, const std::string& name);

// Which functions without hooks a view shows.
enum class Untraced : uint8_t { kNone, kIndirectTargets, kAll };

class Selection {
 public:
  Selection(const Catalog& catalog, const DisplayNames& names, FilterOptions options, Untraced untraced);

  [[nodiscard]] const FilterOptions& options() const { return options_; }
  // Whether calls of the function, and all beneath them, are wanted.
  [[nodiscard]] bool is_root(FunctionId function) const { return functions_[function].root; }
  [[nodiscard]] bool is_hidden(FunctionId function) const { return functions_[function].hidden; }
  // Samples show untraced functions whatever the view.
  [[nodiscard]] bool is_hidden_in_samples(FunctionId function) const {
    return functions_[function].hidden_in_samples;
  }
  [[nodiscard]] bool has_thread(ThreadId thread) const { return thread_wanted_[thread] != 0; }
  [[nodiscard]] std::vector<ThreadId> threads() const;

  // A call's values are known only at its end, so with --where one reading must find the calls that pass.
  [[nodiscard]] bool must_test_values() const { return !conditions_.empty() && !values_tested_; }
  void test_values(const std::function<void(CallSink&)>& read);
  [[nodiscard]] bool has_wanted_values(const Call& call) const {
    return conditions_.empty() || (call.serial < passed_.size() && passed_[call.serial]);
  }

  // What the filter saw on the wanted threads, and whether it let anything through.
  void note_called(FunctionId function) { functions_[function].called = true; }
  void note_sampled(FunctionId function) { functions_[function].sampled = true; }
  void note_shown() { any_shown_ = true; }

  // Sentences on the filters that selected nothing. Call it after reading.
  [[nodiscard]] std::vector<std::string> complaints() const;

 private:
  struct FunctionState {
    bool root = false;
    bool hidden = false;
    bool hidden_in_samples = false;
    bool called = false;
    bool sampled = false;
  };
  struct Pattern {
    std::string option;
    std::string text;
    std::vector<FunctionId> matches;
  };

  const std::vector<FunctionId>& add_pattern(std::string option, const std::string& text);
  [[nodiscard]] std::string complaint_about(const Pattern& pattern) const;
  void complain_about_values(std::vector<std::string>& sentences) const;

  const Catalog& catalog_;
  const DisplayNames& names_;
  FilterOptions options_;
  Untraced untraced_;
  std::vector<FunctionState> functions_;
  std::vector<uint8_t> thread_wanted_;
  std::vector<Pattern> patterns_;
  std::vector<std::string> unknown_threads_;
  std::vector<ValueCondition> conditions_;
  std::vector<bool> passed_;  // By serial.
  bool values_tested_ = false;
  bool any_shown_ = false;
};

}  // namespace calltape
