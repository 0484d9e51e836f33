#include "runtime/port/linux/switch_rules.h"

#include <fnmatch.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "instrument/pattern.h"
#include "runtime/module/interface.h"

namespace calltape::runtime {
namespace {

using abi::SiteKind;
using abi::SiteRecord;
using Kind = SwitchRules::Kind;

// The rest of a longer chain of tail calls is switched on when it runs.
constexpr int kMostPasses = 16;

// Equality comes first, so that `operator[]` needs no quoting. The text must be followed by a NUL.
bool glob(const char* pattern, std::string_view text) {
  return pattern == text || (!text.empty() && fnmatch(pattern, text.data(), 0) == 0);
}

// The pattern's name part follows it, as a string of its own.
bool matches(std::string_view pattern, const SiteRecord& enter) {
  const auto [name, path] = instrument::split_pattern(pattern);
  const auto fits_path = [path = path](std::string_view tail) { return glob(path.data(), tail); };
  return (name.empty() || glob(pattern.data() + pattern.size() + 1, short_name_of(enter))) &&
         (path.empty() || instrument::any_tail_of(text_of(enter).file, fits_path));
}

uint64_t hash_of_name(const SiteRecord& record) {
  const std::string_view name = text_of(record).name;
  return XXH64(name.data(), name.size(), 0);
}

// Holds the keys of functions that are on, the hashes of names that they tail-call, and the inverted hashes
// of all functions' names. Never full.
class HashSet {
 public:
  explicit HashSet(std::span<uint64_t> slots) : slots_(slots) {}

  [[nodiscard]] bool contains(uint64_t hash) const { return slot_for(hash) != 0; }
  // Returns whether it is new.
  bool insert(uint64_t hash) { return std::exchange(slot_for(hash), hash | 1) == 0; }

 private:
  [[nodiscard]] uint64_t& slot_for(uint64_t hash) const {
    size_t index = hash >> 32;
    while (true) {
      uint64_t& slot = slots_[index++ & (slots_.size() - 1)];
      if (slot == 0 || slot == (hash | 1)) return slot;
    }
  }

  std::span<uint64_t> slots_;
};

// A function that makes a tail call ends when its callee does, so that must record too. Returns whether
// all such callees in this module were found.
bool add_tail_callees(Bytes sites, HashSet& on) {
  bool grew = true;
  for (int pass = 0; grew && pass < kMostPasses; ++pass) {
    grew = false;
    for_each_record(sites, [&](size_t, const SiteRecord& record) {
      if (record.kind == SiteKind::kTail && on.contains(record.function)) {
        grew |= on.insert(hash_of_name(record));
      } else if (record.kind == SiteKind::kEnter && !on.contains(record.function) &&
                 on.contains(hash_of_name(record))) {
        grew |= on.insert(record.function);
      }
    });
  }
  return !grew;
}

// Takes a section's records in their order.
class TailCallFinder {
 public:
  // Whether the record is a direct tail call, or the indirect event of one through a pointer.
  bool names_callee(const SiteRecord& record) {
    const bool is_tail = record.kind == SiteKind::kTail;
    const bool after_tail = std::exchange(after_tail_, is_tail);
    return is_tail ? !text_of(record).name.empty() : after_tail && record.kind == SiteKind::kIndirect;
  }

 private:
  bool after_tail_ = false;
};

std::string_view fault_in_switch_pattern(std::string_view pattern) {
  if (const std::string_view fault = instrument::pattern_fault(pattern); !fault.empty()) return fault;
  if (pattern.find(',') != std::string_view::npos) return "has a comma, which separates patterns";
  if (const std::string_view name = instrument::split_pattern(pattern).name;
      name.find_first_of("(<") < name.find("operator"))
    return "has parameters or template arguments, but a running program knows only short names";
  return "";
}

}  // namespace

std::string_view SwitchRules::add(Kind kind, std::string_view pattern) {
  if (const std::string_view fault = fault_in_switch_pattern(pattern); !fault.empty()) return fault;
  const std::string_view name = instrument::split_pattern(pattern).name;
  if (count_ == kMostRules || pattern.size() + name.size() + 2 > text_.size() - text_used_)
    return "is too much: there can be 64 patterns, of 4,000 bytes in all";
  kinds_[count_] = kind;
  starts_[count_++] = text_used_;
  for (const std::string_view text : {pattern, name}) {
    *std::ranges::copy(text, &text_[text_used_]).out = '\0';
    text_used_ += text.size() + 1;
  }
  return "";
}

SwitchRules::Set SwitchRules::all(Kind kind) const {
  Set set = 0;
  for (uint32_t index = 0; index < count_; ++index) set |= Set{kinds_[index] == kind} << index;
  return set;
}

SwitchRules::Set SwitchRules::matching(const SiteRecord& enter) const {
  Set set = 0;
  for (uint32_t index = 0; index < count_; ++index) {
    const auto [kind, pattern] = (*this)[index];
    const uint8_t flag = kind == Kind::kStart ? abi::kTrigger : abi::kDisabled;
    set |= Set{pattern == kBuiltIn ? (enter.flags & flag) != 0 : matches(pattern, enter)} << index;
  }
  return set;
}

Watch watch_for(std::string_view callee) {
  if (callee == "_exit" || callee == "_Exit") return Watch::kExitAtOnce;
  if (callee == "clone") return Watch::kClone;
  if (callee == "dlopen" || callee == "dlclose") return Watch::kLibraries;
  if (callee == "prctl" || callee == "pthread_setname_np") return Watch::kThreadName;
  return Watch::kNone;
}

size_t plan_scratch_words(Bytes sites, const SwitchRules& rules) {
  return rules.chooses_functions() ? std::bit_ceil(4 * sites.size() / sizeof(SiteRecord) + 1) : 0;
}

SwitchPlan plan_switches(Bytes sites, const SiteNumbers& numbers, const SwitchRules& rules,
                         std::span<uint64_t> scratch, std::span<uint8_t> switches) {
  const SwitchRules::Set only = rules.all(Kind::kOnly);
  const bool chooses = rules.chooses_functions();
  SwitchPlan plan;
  HashSet on(scratch);
  std::ranges::fill(switches, 0);
  numbers.for_each_site(sites, [&](size_t site, const SiteRecord& record) {
    uint8_t& bits = switches[Module::switch_index(site)];
    if (record.kind == SiteKind::kOut && watch_for(text_of(record).name) != Watch::kNone)
      bits = Module::kSiteWatched;
    if (record.kind != SiteKind::kEnter) return;
    const SwitchRules::Set found = rules.matching(record);
    plan.matched |= found;
    if ((found & rules.all(Kind::kStart)) != 0) bits |= Module::kSiteStarts;
    if ((found & rules.all(Kind::kStop)) != 0) bits |= Module::kSiteStops;
    const bool wanted = (only == 0 || (found & only) != 0) && (found & rules.all(Kind::kSkip)) == 0;
    if (chooses && (wanted || bits != 0)) on.insert(record.function);
    if (chooses) on.insert(~hash_of_name(record));
  });
  plan.has_stop = (plan.matched & rules.all(Kind::kStop)) != 0;
  if (!chooses) return plan;

  const bool complete = add_tail_callees(sites, on);
  TailCallFinder tail_calls;
  numbers.for_each_site(sites, [&](size_t site, const SiteRecord& record) {
    uint8_t& bits = switches[Module::switch_index(site)];
    const bool hands_over = tail_calls.names_callee(record);
    if (!on.contains(record.function)) {
      bits |= Module::kSiteOff;
      plan.has_off = true;
    } else if (hands_over &&
               !(complete && record.kind == SiteKind::kTail && on.contains(~hash_of_name(record)))) {
      bits |= Module::kSiteHandsOver;
    }
  });
  return plan;
}

void plan_function_on(Bytes sites, const SiteNumbers& numbers, uint64_t function,
                      std::span<uint8_t> switches) {
  TailCallFinder tail_calls;
  numbers.for_each_site(sites, [&](size_t site, const SiteRecord& record) {
    uint8_t& bits = switches[Module::switch_index(site)];
    const uint8_t more = tail_calls.names_callee(record) ? Module::kSiteHandsOver : 0;
    if (record.function == function) bits = (bits & ~Module::kSiteOff) | more;
  });
}

}  // namespace calltape::runtime
