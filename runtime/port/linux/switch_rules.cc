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

// Longer chains of tail calls are followed only as far as they run in the order of their records.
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

// Holds the keys of functions and the hashes of names. Never more than half full.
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

// A function that makes a tail call ends when its callee does, so that must record too.
void add_tail_callees(Bytes sites, const SwitchRules& rules, HashSet& on) {
  bool grew = true;
  for (int pass = 0; grew && pass < kMostPasses; ++pass) {
    grew = false;
    for_each_record(sites, [&](size_t, const SiteRecord& record) {
      if (record.kind == SiteKind::kTail && on.contains(record.function)) {
        grew |= on.insert(hash_of_name(record));
      } else if (record.kind == SiteKind::kEnter && !on.contains(record.function) &&
                 on.contains(hash_of_name(record)) &&
                 (rules.matching(record) & rules.all(Kind::kSkip)) == 0) {
        grew |= on.insert(record.function);
      }
    });
  }
}

}  // namespace

std::string_view fault_in_switch_pattern(std::string_view pattern) {
  if (const std::string_view fault = instrument::pattern_fault(pattern); !fault.empty()) return fault;
  if (pattern.find(',') != std::string_view::npos) return "has a comma, which separates patterns";
  if (const std::string_view name = instrument::split_pattern(pattern).name;
      name.find_first_of("(<") < name.find("operator"))
    return "has parameters or template arguments, but a running program knows only short names";
  return "";
}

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
  for (uint32_t index = 0; index < count_; ++index)
    set |= Set{matches((*this)[index].pattern, enter)} << index;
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
  return rules.chooses_functions() ? std::bit_ceil(2 * sites.size() / sizeof(SiteRecord) + 1) : 0;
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
  });
  plan.has_stop = (plan.matched & rules.all(Kind::kStop)) != 0;
  if (!chooses) return plan;

  add_tail_callees(sites, rules, on);
  numbers.for_each_site(sites, [&](size_t site, const SiteRecord& record) {
    if (on.contains(record.function)) return;
    switches[Module::switch_index(site)] |= Module::kSiteOff;
    plan.has_off = true;
  });
  return plan;
}

}  // namespace calltape::runtime
