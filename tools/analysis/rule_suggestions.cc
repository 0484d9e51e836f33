#include "tools/analysis/rule_suggestions.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string_view>

#include "instrument/names.h"
#include "tools/text/safe_text.h"

namespace calltape {
namespace {

using Obstacle = Suggestion::Obstacle;

// A function is worth a rule if it has this many calls, and this part of all.
constexpr uint64_t kLeastCalls = 1'000;
constexpr uint64_t kLeastPart = 1'000;
// Its hooks are a large part of a call this short, and such a call explains no delay.
constexpr int64_t kLongestMedianNs = 100;
constexpr int64_t kLongestP99Ns = 1'000;
// A call through a pointer to untraced code costs several times what skipping saves on a direct one.
constexpr uint64_t kDirectCallsPerIndirect = 50;
// Shares of the program's time: what all rules may hide, and what each is charged for making the list longer.
constexpr double kHiddenBudget = 0.2;
constexpr double kPriceOfRule = 0.002;
constexpr double kSlowestHooksNs = 15;
constexpr size_t kLongestReadableName = 80;

// Quotes what a pattern or a rules file would take for syntax. What cannot be quoted becomes `*`.
std::string literal_pattern(std::string_view text) {
  const bool keeps_utf8 = printable(text) == text && text.find("\xC2\xA0") == std::string_view::npos &&
                          text.find("\xEF\xBB\xBF") == std::string_view::npos;
  std::string pattern;
  bool after_wildcard = false;
  for (size_t index = 0; index < text.size(); ++index) {
    const char c = text[index];
    const bool at_edge = index == 0 || index + 1 == text.size();
    const bool after_space = index == 0 || text[index - 1] == ' ';
    if ((!absl::ascii_isprint(c) && !keeps_utf8) || (c == ' ' && at_edge)) {
      if (!std::exchange(after_wildcard, true)) pattern += '*';
      continue;
    }
    after_wildcard = false;
    const bool is_syntax = std::string_view("*?[\\").find(c) != std::string_view::npos ||
                           (after_space && (c == '#' || text.substr(index).starts_with("file:"))) ||
                           (index == 0 && (c == '"' || c == '\'' || c == '='));
    if (is_syntax) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

// Rules select a coroutine's or a destructor's parts by the name of the whole.
std::string_view source_name(std::string_view name) {
  return name.substr(0, name.find('(') != std::string_view::npos ? name.find(" [clone ") : name.find('.'));
}

// `name`, with as much of the function's path as it takes to select no other.
std::optional<std::string> exact_pattern_from(std::string_view name, const std::vector<Function>& functions,
                                              const Function& wanted) {
  const auto selects = [](const std::string& pattern, const Function& function) {
    return instrument::matches(pattern, source_name(function.name), function.file);
  };
  std::string bare = literal_pattern(name);
  // Matching is slow, and a name that lacks this word cannot match, whole or shortened.
  const std::string_view word(name.begin(), std::ranges::find_if_not(name, absl::ascii_isalnum));
  std::vector<const Function*> rivals;
  for (const Function& other : functions) {
    const bool same = other.name == wanted.name && other.file == wanted.file;
    if (other.traced && !same && other.name.find(word) != std::string::npos && selects(bare, other))
      rivals.push_back(&other);
  }
  const auto is_exact = [&](const std::string& pattern) {
    return selects(pattern, wanted) &&
           std::ranges::none_of(rivals, [&](const Function* rival) { return selects(pattern, *rival); });
  };
  if (is_exact(bare)) return bare;
  for (size_t start = wanted.file.size(); start-- > 0;) {
    if (start > 0 && wanted.file[start - 1] != '/') continue;
    std::string pattern = bare + " file:" + literal_pattern(std::string_view(wanted.file).substr(start));
    if (is_exact(pattern)) return pattern;
  }
  return std::nullopt;
}

// The mean self time of a call, without the stalls that hit a few of them.
double usual_self_ns(const FunctionStatistics& row) {
  double capped_ns = 0;
  for (const Histogram::Bin& bin : row.durations->fine_bins())
    capped_ns +=
        static_cast<double>(bin.count) * static_cast<double>(std::min(bin.middle_ns(), kLongestP99Ns));
  return std::min(capped_ns, static_cast<double>(row.self.ns)) / static_cast<double>(row.calls);
}

// Puts the best first, and marks those for which the budget does not reach. The self time of the emptiest
// function is that of its hooks, which a rule removes rather than hides.
void rank(std::vector<Suggestion>& functions, int64_t all_ns) {
  if (functions.empty()) return;
  const double hooks_ns =
      std::min(std::ranges::min(functions, {}, &Suggestion::usual_self_ns).usual_self_ns, kSlowestHooksNs);
  const auto hidden_share = [&](const Suggestion& one) {
    return (one.usual_self_ns - hooks_ns) * static_cast<double>(one.calls) /
           static_cast<double>(std::max<int64_t>(all_ns, 1));
  };
  std::ranges::sort(functions, {}, [&](const Suggestion& one) {
    return std::pair(-static_cast<double>(one.calls) / (hidden_share(one) + kPriceOfRule), one.function);
  });
  double hidden = 0;
  for (Suggestion& one : functions) {
    if (one.obstacle != Obstacle::kNone) continue;
    one.within_budget = hidden <= kHiddenBudget;
    hidden += hidden_share(one) + kPriceOfRule;
  }
}

}  // namespace

std::optional<std::string> exact_pattern(const std::vector<Function>& functions, FunctionId id) {
  const Function& wanted = functions[id];
  if (wanted.name.size() > kLongestReadableName) {
    if (auto pattern = exact_pattern_from(instrument::short_name(wanted.name), functions, wanted))
      return pattern;
  }
  return exact_pattern_from(wanted.name, functions, wanted);
}

RuleAdviser::RuleAdviser(const Catalog& catalog)
    : catalog_(catalog), statistics_(catalog, {}), callers_(catalog.functions.size()) {}

Obstacle RuleAdviser::obstacle_for(const FunctionStatistics& row) const {
  const Function& function = catalog_.functions[row.function];
  const Callers& callers = callers_[row.function];
  if (!function.value_names.empty()) return Obstacle::kHasValues;
  if (callers.through_pointer > row.calls / kDirectCallsPerIndirect) return Obstacle::kCalledThroughPointer;
  if (function.called_from_afar) return Obstacle::kCalledFromAfar;
  if (function.calls_out) return Obstacle::kCallsOut;
  return callers.itself > 0 ? Obstacle::kRecursive : Obstacle::kNone;
}

Suggestions RuleAdviser::finish() {
  const std::vector<FunctionStatistics> rows = statistics_.finish();
  Suggestions result;
  TimeSum all;
  for (const FunctionStatistics& row : rows) {
    result.all_calls += row.calls;
    all.add(row.self);
  }
  result.all_ns = all.ns;
  for (const FunctionStatistics& row : rows) {
    const bool frequent = row.calls >= std::max(kLeastCalls, result.all_calls / kLeastPart);
    const bool brief = row.median && row.median->ns <= kLongestMedianNs && row.p99->ns <= kLongestP99Ns;
    if (!frequent || !brief || !catalog_.functions[row.function].traced) continue;
    Suggestion suggestion{row.function, obstacle_for(row), {}, row.calls, row.self, usual_self_ns(row)};
    if (suggestion.obstacle == Obstacle::kNone) {
      suggestion.pattern = exact_pattern(catalog_.functions, row.function).value_or("");
      if (suggestion.pattern.empty()) suggestion.obstacle = Obstacle::kNoPattern;
    }
    result.functions.push_back(std::move(suggestion));
  }
  rank(result.functions, result.all_ns);
  return result;
}

RuleSet choose_rules(const Suggestions& suggestions, size_t top) {
  RuleSet set;
  for (const Suggestion& one : suggestions.functions) {
    if (one.obstacle != Suggestion::Obstacle::kNone) {
      set.kept.push_back(one);
    } else if (top != SIZE_MAX ? set.rules.size() < top : one.within_budget) {
      set.rules.push_back(one);
      set.calls_saved += one.calls;
      set.hidden.add(one.self);
    } else {
      ++set.further_rules;
      set.further_calls += one.calls;
    }
  }
  std::ranges::sort(set.kept, {}, [](const Suggestion& one) { return std::pair(~one.calls, one.function); });
  return set;
}

}  // namespace calltape
