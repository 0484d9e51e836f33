#include "tools/filter/selection.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <utility>

#include "instrument/names.h"
#include "tools/text/near_names.h"

namespace calltape {

bool thread_matches(const std::string& pattern, uint32_t tid, const std::string& name) {
  return pattern == std::to_string(tid) || pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

Selection::Selection(const Catalog& catalog, const DisplayNames& names, FilterOptions options,
                     Untraced untraced)
    : catalog_(catalog),
      names_(names),
      options_(std::move(options)),
      untraced_(untraced),
      functions_(catalog.functions.size()),
      thread_wanted_(catalog.threads.size(), options_.threads.empty() ? 1 : 0),
      conditions_(options_.value_tests.begin(), options_.value_tests.end()) {
  for (FunctionId id = 0; id < functions_.size(); ++id) {
    const Function& function = catalog.functions[id];
    functions_[id].root = options_.functions.empty();
    functions_[id].hidden_in_samples = options_.no_library && function.library;
    functions_[id].hidden =
        functions_[id].hidden_in_samples || (untraced == Untraced::kNone && !function.is_counted());
  }
  for (const std::string& pattern : options_.functions) {
    for (const FunctionId id : add_pattern("--function", pattern)) functions_[id].root = true;
  }
  for (const std::string& pattern : options_.hidden) {
    for (const FunctionId id : add_pattern("--hide", pattern))
      functions_[id].hidden = functions_[id].hidden_in_samples = true;
  }
  for (const std::string& pattern : options_.threads) {
    bool known = false;
    for (ThreadId id = 0; id < thread_wanted_.size(); ++id) {
      if (!thread_matches(pattern, catalog.threads[id].tid, catalog.threads[id].name)) continue;
      thread_wanted_[id] = 1;
      known = true;
    }
    if (!known) unknown_threads_.push_back(pattern);
  }
}

const std::vector<FunctionId>& Selection::add_pattern(std::string option, const std::string& text) {
  Pattern& pattern = patterns_.emplace_back(Pattern{std::move(option), text, {}});
  for (FunctionId id = 0; id < functions_.size(); ++id) {
    const Function& function = catalog_.functions[id];
    // A name pasted from a view selects its function, whatever it would mean as a pattern.
    if (text == names_.name(id) || text == names_.label(id) ||
        instrument::matches(text, function.name, function.file)) {
      pattern.matches.push_back(id);
    }
  }
  return pattern.matches;
}

void Selection::test_values(const std::function<void(CallSink&)>& read) {
  struct Tester final : CallSink {
    explicit Tester(Selection& owner) : selection(owner) {}
    void open(const Call& /*call*/) override {}
    void leaf(const Call& /*call*/) override {}
    void close(const Call& call) override {
      const auto passes = [&](const ValueCondition& condition) { return condition.passes(*call.values); };
      if (call.values == nullptr || !std::ranges::all_of(selection.conditions_, passes)) return;
      if (call.serial >= selection.passed_.size()) selection.passed_.resize(call.serial + 1);
      selection.passed_[call.serial] = true;
    }
    Selection& selection;
  } tester(*this);
  read(tester);
  values_tested_ = true;
}

std::vector<ThreadId> Selection::threads() const {
  std::vector<ThreadId> wanted;
  for (ThreadId id = 0; id < thread_wanted_.size(); ++id) {
    if (has_thread(id)) wanted.push_back(id);
  }
  return wanted;
}

std::string Selection::complaint_about(const Pattern& pattern) const {
  const std::vector<FunctionId>& matches = pattern.matches;
  if (matches.empty()) {
    const std::vector<std::string> near = near_names(pattern.text, catalog_.functions);
    return "matches no function in the tape." +
           (near.empty() ? "" : fmt::format(" Did you mean {}?", fmt::join(near, ", ")));
  }
  if (std::ranges::any_of(matches, [&](FunctionId id) { return functions_[id].sampled; })) return {};
  const bool called = std::ranges::any_of(matches, [&](FunctionId id) { return functions_[id].called; });
  const bool traced =
      std::ranges::any_of(matches, [&](FunctionId id) { return catalog_.functions[id].is_counted(); });
  if (!traced && (untraced_ == Untraced::kNone || (untraced_ == Untraced::kIndirectTargets && !called))) {
    return "matches only code that is not traced. Add --library-calls to see calls into it.";
  }
  if (called) return {};
  const std::string subject = matches.size() == 1 ? names_.name(matches.front()) + ", which was"
                                                  : count_of(matches.size(), "function") + ", which were";
  const bool whole = catalog_.lost_events == 0 && !catalog_.damaged && !catalog_.switched_off &&
                     !catalog_.some_functions_off;
  return fmt::format("matches {} {}{}.", subject, whole ? "never called" : "not called in what the tape kept",
                     options_.threads.empty() ? "" : " on the selected threads");
}

void Selection::complain_about_values(std::vector<std::string>& sentences) const {
  constexpr size_t kMostNames = 12;
  if (conditions_.empty()) return;
  std::set<std::string_view> names;
  bool on_one_function = false;
  for (const Function& function : catalog_.functions) {
    names.insert(function.value_names.begin(), function.value_names.end());
    on_one_function |= std::ranges::all_of(conditions_, [&](const ValueCondition& condition) {
      return std::ranges::count(function.value_names, condition.name()) != 0;
    });
  }
  if (on_one_function) return;
  const size_t before = sentences.size();
  for (const ValueCondition& condition : conditions_) {
    if (names.contains(condition.name())) continue;
    std::vector<std::string_view> near(names.begin(), names.end());
    // Those that start alike come first.
    std::ranges::sort(near, {}, [&](std::string_view name) {
      return std::pair(name.begin() - std::ranges::mismatch(name, condition.name()).in1, name);
    });
    near.resize(std::min(near.size(), kMostNames));
    const std::string advice = names.empty()
                                   ? "The tape has no values: build with `calltape cc --values PAT`."
                                   : fmt::format("There are {}{}.", fmt::join(near, ", "),
                                                 names.size() > near.size() ? " and more" : "");
    sentences.push_back(fmt::format("--where '{}': no function has a value named {}. {}", condition.text(),
                                    condition.name(), advice));
  }
  if (sentences.size() == before)
    sentences.emplace_back("One call must pass all tests of --where, and no function has all their names.");
}

std::vector<std::string> Selection::complaints() const {
  std::vector<std::string> sentences;
  sentences.reserve(unknown_threads_.size() + patterns_.size());
  for (const std::string& pattern : unknown_threads_) {
    sentences.push_back(fmt::format("--thread '{}' matches no thread. `calltape info` lists them.", pattern));
  }
  for (const Pattern& pattern : patterns_) {
    const std::string complaint = complaint_about(pattern);
    if (!complaint.empty())
      sentences.push_back(fmt::format("{} '{}' {}", pattern.option, pattern.text, complaint));
  }
  complain_about_values(sentences);
  if (sentences.empty() && !any_shown_ && !options_.keeps_everything()) {
    sentences.push_back(
        options_.range.from_ns > catalog_.duration_ns
            ? fmt::format("--time begins after the tape's end at {}.", format_instant(catalog_.duration_ns))
            : "No call passes the filters.");
  }
  return sentences;
}

}  // namespace calltape
