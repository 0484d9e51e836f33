#include "tools/record/pattern_check.h"

#include <fmt/format.h>

#include <bit>

#include "instrument/names.h"
#include "tools/record/output/packets.h"
#include "tools/record/tell_user.h"
#include "tools/text/near_names.h"

namespace calltape {
namespace {
constexpr size_t kMostFunctionsToSuggest = 100'000;
}  // namespace

PatternCheck::PatternCheck(const RecordOptions& options) : options_(options) {
  for (const SlowRule& rule : options.slow) unmatched_slow_.push_back(&rule);
}

void PatternCheck::add_image(const proto::Image& image) {
  const auto all_matched = [this] {
    return unmatched_slow_.empty() &&
           static_cast<uint32_t>(std::popcount(matched_switches_)) == options_.switches.size();
  };
  if (all_matched()) return;
  runtime::for_each_record(sites_of(image), [&](size_t, const abi::SiteRecord& record) {
    const bool entered = record.kind == abi::SiteKind::kEnter;
    const bool chosen = record.kind == abi::SiteKind::kOut && (record.flags & abi::kChosen) != 0;
    if ((!entered && !chosen) || all_matched()) return;
    if (entered) matched_switches_ |= options_.switches.matching(record);
    Function function;
    function.name = instrument::demangle(runtime::text_of(record).name);
    if (entered) function.file = runtime::text_of(record).file;
    std::erase_if(unmatched_slow_, [&](const SlowRule* rule) {
      return instrument::matches(rule->pattern, function.name, function.file);
    });
    if (functions_.size() < kMostFunctionsToSuggest) functions_.push_back(std::move(function));
  });
  if (all_matched()) functions_ = std::vector<Function>();
}

void PatternCheck::tell_unmatched() const {
  const auto tell = [this](std::string_view option, std::string_view argument, std::string_view pattern) {
    const std::vector<std::string> near = near_names(pattern, functions_);
    tell_user("{} '{}' matched no traced function{}", option, argument,
              near.empty() ? "" : fmt::format("; did you mean {}?", fmt::join(near, ", ")));
  };
  for (const SlowRule* rule : unmatched_slow_) tell("--slow", rule->text, rule->pattern);
  for (uint32_t index = 0; index < options_.switches.size(); ++index) {
    const auto [kind, pattern] = options_.switches[index];
    if ((matched_switches_ >> index & 1) == 0)
      tell(std::ranges::find(kSwitchOptions, kind, &SwitchOption::kind)->name, pattern, pattern);
  }
}

}  // namespace calltape
