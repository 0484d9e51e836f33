// Decodes the site records of tapes: fills the catalog's functions and call sites, and tells what a site id
// means.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "instrument/abi.h"
#include "runtime/core/word.h"
#include "tools/calls/call_stream.h"
#include "tools/tape/tape_index.h"

namespace calltape {

// Stands for a demangled name. Functions in different files can share one.
using NameId = uint32_t;

// What an untraced function does to the stack or the process, going by its name.
enum class CalleeKind : uint8_t {
  kOrdinary,
  kBrief,      // See abi::kBrief.
  kCallsBack,  // Is sure to call a function that it is given.
  kThrows,     // Unwinds to a landing pad, or to the end of the thread.
  kJumps,      // longjmp and the like, and any other function that does not return.
  kSwitches,   // Goes on with another stack.
  kExits,
  kExecs,
  kRaisesSignal
};

inline bool ends_process(CalleeKind kind) {
  return kind == CalleeKind::kExits || kind == CalleeKind::kExecs || kind == CalleeKind::kRaisesSignal;
}

// Something that traced code called, and that has no hooks as far as the runtime could tell.
struct Callee {
  FunctionId function = kNone;
  // If a function of this name is entered next, the call did reach traced code, through a thunk or an unbound
  // PLT entry.
  NameId name = kNone;
  CalleeKind kind = CalleeKind::kOrdinary;
};

struct SiteInfo {
  abi::SiteKind kind;
  uint8_t flags;
  FunctionId function;
  CallSiteId call_site;  // Of an indirect call, or of the callbacks of an out call.
  Callee callee;         // Of an out call. A direct tail call has only the name.

  // Whether its function has no events after this one.
  [[nodiscard]] bool ends_call() const {
    return kind == abi::SiteKind::kExit || kind == abi::SiteKind::kTail ||
           (kind == abi::SiteKind::kOut && (flags & abi::kBriefTail) != 0);
  }
};

// The sites of one process.
//
// Looking up a site id takes two dependent loads, and the reader's least predictable branch would wait for
// them. So the threads that expand packets resolve the ids: an event's low half then holds its site's index
// and whether it is an enter or exit event, and so does the high half of a traced target.
class SiteMap {
 public:
  // Returns the indexes of the stamps, which it passes anyway.
  std::vector<uint32_t> resolve(std::span<runtime::Word> words) const;

  // These take resolved words.
  static bool is_enter(runtime::Word word) { return (word & kKindMask) == kEnterMark; }
  static bool is_exit(runtime::Word word) { return (word & kKindMask) == kExitMark; }
  // For enter and exit events.
  [[nodiscard]] const SiteInfo& known_site(runtime::Word word) const {
    return sites_[runtime::site_of(word) >> kIndexShift];
  }
  // Null if the word is no event, or if no record has its id.
  [[nodiscard]] const SiteInfo* of_event(runtime::Word word) const {
    return runtime::is_event(word) ? find(runtime::site_of(word)) : nullptr;
  }
  [[nodiscard]] const SiteInfo* of_target(runtime::Word word) const { return find(runtime::target_of(word)); }

 private:
  friend class Sites;
  static constexpr unsigned kIndexShift = runtime::kTagBits + 2;
  static constexpr uint32_t kKindMask = (1U << kIndexShift) - 1;
  static constexpr uint32_t kEnterMark = 1U << runtime::kTagBits;
  static constexpr uint32_t kExitMark = 2U << runtime::kTagBits;
  static constexpr uint32_t kUnknown = kEnterMark | kExitMark;

  void add(uint32_t id, const SiteInfo& site);
  [[nodiscard]] const SiteInfo* find(uint32_t resolved) const {
    return resolved != kUnknown ? &sites_[resolved >> kIndexShift] : nullptr;
  }

  std::vector<uint32_t> resolved_ = {
      kUnknown};                        // By id, in units of the records' alignment. Ends with kUnknown.
  std::vector<SiteInfo> sites_ = {{}};  // The first is unused, so that no event resolves to 0.
};

class Sites {
 public:
  Sites(const TapeIndex& index, Catalog& catalog);

  // Processes that loaded the same modules share a map.
  std::shared_ptr<const SiteMap> map_of(const ProcessEntry& process);

  [[nodiscard]] const Callee& untraced_target(ProcessId process, uint32_t index) const;
  [[nodiscard]] NameId name_of(FunctionId function) const { return function_names_[function]; }
  [[nodiscard]] bool is_main(FunctionId function) const { return name_of(function) == main_; }

 private:
  struct ImageSites {
    uint64_t bytes = 0;
    std::vector<uint32_t> offsets;
    std::vector<SiteInfo> sites;
  };
  using FunctionsByKey = absl::flat_hash_map<uint64_t, FunctionId>;

  NameId intern(std::string name);
  NameId name_for_symbol(std::string_view linkage_name);
  FunctionId function_for(NameId name, std::string_view file, uint32_t line, bool traced, bool library);
  CallSiteId call_site_for(const std::string& file, uint32_t line, const std::string& via, bool callback);
  FunctionsByKey add_functions(const ImageEntry& image, uint32_t module);
  void add_sites(uint64_t id, const ImageEntry& image, const FunctionsByKey& functions);
  SiteInfo decode(const abi::SiteRecord& record, FunctionId function);
  void add_notes(const ImageEntry& image);
  void add_targets(const TapeIndex& index);

  Catalog& catalog_;
  std::deque<std::string> names_;
  absl::flat_hash_map<std::string_view, NameId> name_ids_;
  absl::flat_hash_map<std::string_view, NameId> names_by_symbol_;
  std::vector<bool> name_is_traced_;
  std::vector<bool> name_is_called_out_;
  std::vector<NameId> function_names_;
  absl::flat_hash_map<std::tuple<NameId, std::string, uint32_t, bool>, FunctionId> function_ids_;
  absl::flat_hash_map<std::tuple<std::string, uint32_t, std::string, bool>, CallSiteId> call_site_ids_;
  std::map<uint64_t, ImageSites> images_;
  uint64_t all_sites_bytes_ = 0;
  absl::flat_hash_map<std::pair<ProcessId, uint32_t>, Callee> targets_;
  Callee unknown_target_;
  NameId main_;
  std::map<std::vector<std::pair<uint32_t, uint64_t>>, std::weak_ptr<const SiteMap>> maps_;
  std::shared_ptr<const SiteMap> latest_map_;  // Kept for a run of short processes.
};

}  // namespace calltape
