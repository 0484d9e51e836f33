// Decodes the site records of tapes: fills the catalog's functions and call sites, and tells what a site id
// means.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "instrument/abi.h"
#include "instrument/signature.h"
#include "runtime/core/word.h"
#include "tools/calls/call_stream.h"
#include "tools/calls/zeroed_memory.h"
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
  Callee callee;       // Of an out call. A direct tail call or a piece of a callee's value has only the name.
  uint32_t place = 0;  // Of a piece of a value.
  // The function's at an enter, again or exit event, and the callee's at an out event, if values are
  // recorded.
  const instrument::Signature* signature = nullptr;

  // Whether its function has no events after this one.
  [[nodiscard]] bool ends_call() const {
    return kind == abi::SiteKind::kExit || kind == abi::SiteKind::kTail ||
           (kind == abi::SiteKind::kOut && (flags & abi::kBriefTail) != 0);
  }
};

// What the reader must know of a run of words before it reads them.
struct WordSurvey {
  std::vector<uint32_t> window_ends;  // The indexes of stamps and of notes that recording was resumed.
  bool has_values = false;            // Or other words that are no step in time.
};

// The sites of one process.
//
// Looking up a site id takes two dependent loads, and the reader's least predictable branch would wait for
// them. So the threads that expand packets resolve the ids. A plain enter or exit event, one without values,
// then holds in its low half which it is and its function. Other events and value words hold their site's
// index there. Frame addresses become canonical. The high half of a traced target is resolved like its enter
// event.
class SiteMap {
 public:
  // `plain_sites` has an enter and an exit site for each function.
  // All ids are below `end_id`.
  SiteMap(std::span<const SiteInfo> plain_sites, uint64_t end_id);

  WordSurvey resolve(std::span<runtime::Word> words) const;

  // These take resolved words.
  static bool is_plain_enter(runtime::Word word) { return (word & kKindMask) == kEnterMark; }
  static bool is_plain_exit(runtime::Word word) { return (word & kKindMask) == kExitMark; }
  static runtime::Word exit_for(runtime::Word plain_enter) { return plain_enter ^ kEnterMark ^ kExitMark; }
  static FunctionId function_of(runtime::Word plain) { return runtime::site_of(plain) >> kIndexShift; }
  static bool is_resumed(runtime::Word word) {
    return runtime::tag_of(word) == runtime::Tag::kNote && runtime::note_of(word) == runtime::Note::kResumed;
  }
  // Null if the word is no event, or if no record has its id.
  [[nodiscard]] const SiteInfo* of_event(runtime::Word word) const {
    return runtime::is_event(word) ? find(runtime::site_of(word)) : nullptr;
  }
  [[nodiscard]] const SiteInfo* of_target(runtime::Word word) const { return find(runtime::target_of(word)); }
  [[nodiscard]] const SiteInfo* of_value(runtime::Word word) const {
    return find(runtime::value_site_of(word));
  }

 private:
  friend class Sites;
  static constexpr unsigned kIndexShift = runtime::kTagBits + 2;
  static constexpr uint32_t kKindMask = (1U << kIndexShift) - 1;
  static constexpr uint32_t kEnterMark = 1U << runtime::kTagBits;
  static constexpr uint32_t kExitMark = 2U << runtime::kTagBits;
  static constexpr uint32_t kUnknown = kEnterMark | kExitMark;

  void add(uint32_t id, const SiteInfo& site, uint32_t frame_offset);
  [[nodiscard]] const SiteInfo* find(uint32_t resolved) const {
    const size_t index = resolved >> kIndexShift;
    if ((resolved & kKindMask) == 0) return index != 0 ? &sites_[index] : nullptr;
    return resolved != kUnknown ? &plain_sites_[2 * index + (is_plain_exit(resolved) ? 1 : 0)] : nullptr;
  }

  // By id, in steps: what to add to an event whose low half has been set to kUnknown. Most entries are 0, and
  // their pages take no memory. So is the last.
  size_t last_step_;
  std::unique_ptr<void, Unmapper> memory_;
  runtime::Word* changes_;
  std::vector<SiteInfo> sites_ = {{}};  // The first is unused, so that no event resolves to 0.
  std::span<const SiteInfo> plain_sites_;
};

class Sites {
 public:
  Sites(const TapeIndex& index, Catalog& catalog);

  // Processes that loaded the same modules share a map.
  std::shared_ptr<const SiteMap> map_of(const ProcessEntry& process);

  // These add it to the catalog if it is new.
  FunctionId sampled_function(const proto::SampledCode& code);
  FunctionId untraced_function(std::string name);

  [[nodiscard]] const Callee& untraced_target(ProcessId process, uint32_t index) const;
  [[nodiscard]] NameId name_of(FunctionId function) const { return function_names_[function]; }
  // kNone if no function has it.
  [[nodiscard]] NameId find_name(std::string_view name) const {
    const auto known = name_ids_.find(name);
    return known != name_ids_.end() ? known->second : kNone;
  }
  [[nodiscard]] bool is_main(FunctionId function) const { return name_of(function) == main_; }

 private:
  struct ImageSites {
    struct Place {
      uint32_t id_less_base;
      uint16_t frame_offset;
    };
    uint64_t ids = 0;
    std::vector<Place> places;
    std::vector<SiteInfo> sites;
  };
  using FunctionsByKey = absl::flat_hash_map<uint64_t, FunctionId>;
  // By the key of a function and the name of its callee, or kNone for its own.
  using Signatures = absl::flat_hash_map<std::pair<uint64_t, NameId>, const instrument::Signature*>;

  NameId intern(std::string name);
  NameId name_for_symbol(std::string_view linkage_name);
  FunctionId function_for(NameId name, std::string_view file, uint32_t line, bool traced, bool library);
  CallSiteId call_site_for(const std::string& file, uint32_t line, const std::string& via, bool callback);
  FunctionsByKey add_functions(const ImageEntry& image, uint32_t module);
  void add_sites(uint64_t id, const ImageEntry& image, const FunctionsByKey& functions);
  Signatures add_signatures(const ImageEntry& image);
  void attach_signature(const Signatures& signatures, uint64_t key, SiteInfo& site);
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
  FunctionsByKey functions_by_key_;  // Only if there are samples.
  std::map<uint64_t, ImageSites> images_;
  std::vector<SiteInfo> plain_sites_;
  std::map<std::string_view, std::optional<instrument::Signature>> signatures_;  // By their encoding.
  std::set<std::pair<FunctionId, const instrument::Signature*>> named_signatures_;
  absl::flat_hash_map<std::pair<ProcessId, uint32_t>, Callee> targets_;
  Callee unknown_target_;
  NameId main_;
  std::map<std::vector<std::pair<uint32_t, uint64_t>>, std::weak_ptr<const SiteMap>> maps_;
  std::shared_ptr<const SiteMap> latest_map_;  // Kept for a run of short processes.
};

}  // namespace calltape
