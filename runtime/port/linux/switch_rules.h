// Which functions record while recording is on, and which switch it. Shared by the runtime and the tool.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/core/records.h"

namespace calltape::runtime {

// Plain bytes, so that the tool can write them into a process. All zeros has no rules.
class SwitchRules {
 public:
  enum class Kind : uint8_t { kOnly = 1, kSkip, kStart, kStop };
  using Set = uint64_t;  // A bit for each rule, by its index.

  // As a kStart or kSkip rule, matches the functions that were built with abi::kTrigger or abi::kDisabled.
  static constexpr std::string_view kBuiltIn = "[built in]";

  struct Rule {
    Kind kind;
    const char* pattern;
  };

  // A pattern is shell-style, for a function's short name or, after `file:`, its source file. Returns what is
  // wrong with it, as words that can follow it in a sentence, or nothing.
  std::string_view add(Kind kind, std::string_view pattern);

  [[nodiscard]] uint32_t size() const { return count_; }
  [[nodiscard]] Rule operator[](uint32_t index) const { return {kinds_[index], &text_[starts_[index]]}; }
  [[nodiscard]] Set all(Kind kind) const;
  [[nodiscard]] bool chooses_functions() const { return (all(Kind::kOnly) | all(Kind::kSkip)) != 0; }
  [[nodiscard]] Set matching(const abi::SiteRecord& enter) const;
  bool operator==(const SwitchRules&) const = default;

 private:
  static constexpr size_t kMostRules = 64;

  uint32_t count_;
  uint32_t text_used_;
  std::array<Kind, kMostRules> kinds_;
  std::array<uint16_t, kMostRules> starts_;
  std::array<char, 8192> text_;
};

// Library functions that the runtime must know about before traced code calls them, even while it is off.
enum class Watch : uint8_t { kNone, kExitAtOnce, kClone, kLibraries, kThreadName };
Watch watch_for(std::string_view callee);

struct SwitchPlan {
  SwitchRules::Set matched = 0;
  bool has_off = false;   // Some site is off.
  bool has_stop = false;  // Some site stops the recording.
};

// How many zeroed words plan_switches() needs.
size_t plan_scratch_words(Bytes sites, const SwitchRules& rules);

// Sets the Module::kSite... bits of each site. `numbers` and `switches` are those of the LoadedModule.
SwitchPlan plan_switches(Bytes sites, const SiteNumbers& numbers, const SwitchRules& rules,
                         std::span<uint64_t> scratch, std::span<uint8_t> switches);

// Changes such a plan so that one more function, given by its key, is on.
void plan_function_on(Bytes sites, const SiteNumbers& numbers, uint64_t function,
                      std::span<uint8_t> switches);

}  // namespace calltape::runtime
