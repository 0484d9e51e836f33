#include "tools/calls/sites.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "instrument/names.h"
#include "runtime/core/records.h"
#include "tools/calls/recorded_values.h"

namespace calltape {
namespace {

using abi::SiteKind;
using abi::SiteRecord;

struct KnownCallee {
  std::string_view symbol;
  CalleeKind kind;
};

constexpr auto kKnownCallees = std::to_array<KnownCallee>({
    {"__cxa_throw", CalleeKind::kThrows},
    {"__cxa_rethrow", CalleeKind::kThrows},
    {"_Unwind_Resume", CalleeKind::kThrows},
    {"_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE", CalleeKind::kThrows},
    {"pthread_exit", CalleeKind::kThrows},
    {"thrd_exit", CalleeKind::kThrows},
    {"longjmp", CalleeKind::kJumps},
    {"_longjmp", CalleeKind::kJumps},
    {"siglongjmp", CalleeKind::kJumps},
    {"__longjmp_chk", CalleeKind::kJumps},
    {"swapcontext", CalleeKind::kSwitches},
    {"setcontext", CalleeKind::kSwitches},
    {"jump_fcontext", CalleeKind::kSwitches},
    {"ontop_fcontext", CalleeKind::kSwitches},
    {"qsort", CalleeKind::kCallsBack},
    {"qsort_r", CalleeKind::kCallsBack},
    {"bsearch", CalleeKind::kCallsBack},
    {"twalk", CalleeKind::kCallsBack},
    {"nftw", CalleeKind::kCallsBack},
    {"dl_iterate_phdr", CalleeKind::kCallsBack},
    {"exit", CalleeKind::kExits},
    {"quick_exit", CalleeKind::kExits},
    {"_exit", CalleeKind::kExits},
    {"_Exit", CalleeKind::kExits},
    {"err", CalleeKind::kExits},
    {"errx", CalleeKind::kExits},
    {"execl", CalleeKind::kExecs},
    {"execle", CalleeKind::kExecs},
    {"execlp", CalleeKind::kExecs},
    {"execv", CalleeKind::kExecs},
    {"execve", CalleeKind::kExecs},
    {"execveat", CalleeKind::kExecs},
    {"execvp", CalleeKind::kExecs},
    {"execvpe", CalleeKind::kExecs},
    {"fexecve", CalleeKind::kExecs},
    {"abort", CalleeKind::kRaisesSignal},
    {"raise", CalleeKind::kRaisesSignal},
    {"kill", CalleeKind::kRaisesSignal},
    {"pthread_kill", CalleeKind::kRaisesSignal},
    {"__assert_fail", CalleeKind::kRaisesSignal},
    {"__stack_chk_fail", CalleeKind::kRaisesSignal},
    {"_ZSt9terminatev", CalleeKind::kRaisesSignal},
});

CalleeKind kind_of(std::string_view symbol, bool no_return) {
  const auto* known = std::ranges::find(kKnownCallees, symbol, &KnownCallee::symbol);
  if (known != kKnownCallees.end()) return known->kind;
  if (!no_return) return CalleeKind::kOrdinary;
  return symbol.find("throw") != std::string_view::npos ? CalleeKind::kThrows : CalleeKind::kJumps;
}

std::string_view reason_text(abi::InlineReason reason) {
  switch (reason) {
    case abi::InlineReason::kAlwaysInline:
      return "it is declared always_inline";
    case abi::InlineReason::kAsmImmediate:
      return "an asm operand is a constant only after inlining";
    case abi::InlineReason::kConstantTest:
      return "it tests whether an argument is a constant";
    case abi::InlineReason::kMustNotCall:
      return "it calls a function that must not be called or is never defined";
    case abi::InlineReason::kCallersFrame:
      return "it uses its caller's frame or arguments";
  }
  return "it works only when inlined";
}

runtime::Bytes sites_of(const ImageEntry& image) {
  return std::as_bytes(std::span(image.records)).first(image.sites_bytes);
}

runtime::Bytes notes_of(const ImageEntry& image) {
  return std::as_bytes(std::span(image.records)).first(image.total_bytes).subspan(image.sites_bytes);
}

// Two files may reach one header by different paths.
std::string normal_path(std::string_view path) {
  if (path.find("./") == std::string_view::npos && path.find("//") == std::string_view::npos)
    return std::string(path);
  return std::filesystem::path(path).lexically_normal();
}

// The function that a thunk jumps to, given the thunk's demangled name. Any other name comes back as it is.
std::string behind_thunk(const std::string& name) {
  for (const std::string_view prefix :
       {"non-virtual thunk to ", "virtual thunk to ", "covariant return thunk to "}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

// Of a Target or a SampledCode.
std::string name_by_place(const auto& target) {
  if (target.object().empty()) return fmt::format("{:#x}", target.address());
  return fmt::format("{}+{:#x}", std::filesystem::path(target.object()).filename().string(),
                     target.address());
}

}  // namespace

SiteMap::SiteMap(std::span<const SiteInfo> plain_sites, uint64_t end_id)
    : last_step_(end_id / abi::kSiteStep + 1),
      memory_(map_zeroed((last_step_ + 1) * sizeof(runtime::Word))),
      changes_(static_cast<runtime::Word*>(memory_.get())),
      plain_sites_(plain_sites) {
  changes_[0] = -runtime::Word{kUnknown};  // An unused slot stays 0.
}

void SiteMap::add(uint32_t id, const SiteInfo& site, uint32_t frame_offset) {
  const bool plain =
      site.signature == nullptr && (site.kind == SiteKind::kEnter || site.kind == SiteKind::kExit);
  const size_t index = plain ? site.function : sites_.size();
  if (index >> (32 - kIndexShift) != 0) return;
  const uint32_t mark = site.kind == SiteKind::kEnter ? kEnterMark : kExitMark;
  const runtime::Word resolved = runtime::event_word(index << kIndexShift | (plain ? mark : 0), frame_offset);
  changes_[id / abi::kSiteStep] = resolved - kUnknown;
  if (!plain) sites_.push_back(site);
}

WordSurvey SiteMap::resolve(std::span<runtime::Word> words) const {
  using runtime::Tag;
  const auto change_for = [changes = changes_, last = last_step_](uint32_t id) {
    return changes[std::min<size_t>(id / abi::kSiteStep, last)];
  };
  const auto look_up = [&](uint32_t id) { return static_cast<uint32_t>(change_for(id) + kUnknown); };
  constexpr runtime::Word kHighHalf = ~runtime::Word{UINT32_MAX};
  WordSurvey survey;
  for (runtime::Word& word : words) {
    const Tag tag = runtime::tag_of(word);
    if (tag == Tag::kEvent) [[likely]] {
      word = (word & kHighHalf) + kUnknown + change_for(runtime::site_of(word));
    } else if (tag == Tag::kStamp || tag == Tag::kPaused || tag == Tag::kWaited || is_resumed(word)) {
      survey.window_ends.push_back(&word - words.data());
    } else if (tag == Tag::kTracedTarget) {
      word = runtime::target_word(tag, look_up(runtime::target_of(word)));
    } else if (tag != Tag::kUntracedTarget && !runtime::is_work_note(word)) {
      if (tag == Tag::kValue)
        word = runtime::value_word(look_up(runtime::site_of(word)), runtime::data_of(word));
      survey.has_values = true;
    }
  }
  return survey;
}

Sites::Sites(const TapeIndex& index, Catalog& catalog) : catalog_(catalog), main_(intern("main")) {
  // All traced functions come first, to tell which callees are not.
  std::vector<FunctionsByKey> functions;
  functions.reserve(index.images.size());
  for (const auto& [id, image] : index.images) functions.push_back(add_functions(image, functions.size()));
  if (std::ranges::any_of(index.parts, [](const Part& part) { return !part.sampled_code.empty(); })) {
    for (const FunctionsByKey& of_image : functions)
      functions_by_key_.insert(of_image.begin(), of_image.end());
  }
  auto functions_of_image = functions.begin();
  for (const auto& [id, image] : index.images) {
    add_sites(id, image, *functions_of_image++);
    add_notes(image);
  }
  add_targets(index);
  for (FunctionId id = 0; id < catalog.functions.size(); ++id) {
    Function& function = catalog.functions[id];
    function.called_from_afar = function.traced && name_is_called_out_[name_of(id)];
    if (!function.traced) continue;
    for (const SiteKind kind : {SiteKind::kEnter, SiteKind::kExit})
      plain_sites_.push_back({kind, 0, id, kNone, {}});
  }
}

NameId Sites::intern(std::string name) {
  if (const auto known = name_ids_.find(name); known != name_ids_.end()) return known->second;
  name_is_traced_.push_back(false);
  name_is_called_out_.push_back(false);
  const std::string& kept = names_.emplace_back(std::move(name));
  return name_ids_[kept] = names_.size() - 1;
}

NameId Sites::name_for_symbol(std::string_view linkage_name) {
  const auto [entry, added] = names_by_symbol_.try_emplace(linkage_name);
  if (added) entry->second = intern(instrument::demangle(linkage_name));
  return entry->second;
}

FunctionId Sites::function_for(NameId name, std::string_view file, uint32_t line, bool traced, bool library) {
  std::string path = normal_path(file);
  const auto [entry, added] =
      function_ids_.try_emplace({name, path, line, traced}, catalog_.functions.size());
  if (added) {
    catalog_.functions.push_back({names_[name], std::move(path), line, traced, library});
    function_names_.push_back(name);
    if (traced) name_is_traced_[name] = true;
  }
  return entry->second;
}

CallSiteId Sites::call_site_for(const std::string& file, uint32_t line, const std::string& via,
                                bool callback) {
  const auto [entry, added] =
      call_site_ids_.try_emplace({file, line, via, callback}, catalog_.call_sites.size());
  if (added) catalog_.call_sites.push_back({file, line, via, callback});
  return entry->second;
}

Sites::FunctionsByKey Sites::add_functions(const ImageEntry& image, uint32_t module) {
  FunctionsByKey functions;
  std::set<std::string_view> bypassed;
  const bool whole = runtime::for_each_record(sites_of(image), [&](size_t offset, const SiteRecord& record) {
    if (record.kind != SiteKind::kEnter) return;
    const auto [name, file] = runtime::text_of(record);
    const bool library = (record.flags & abi::kLibraryFunction) != 0;
    const FunctionId id = function_for(name_for_symbol(name), file, record.line, true, library);
    functions[record.function] = id;
    if ((record.flags & abi::kMissesCalls) != 0) bypassed.insert(name);
    Function& function = catalog_.functions[id];
    if (function.module != kNone) return;
    function.module = module;
    if (record.code != 0)
      function.address = image.sites_address + offset + offsetof(SiteRecord, code) + record.code;
    if (record.hook != 0) function.hook_address = image.sites_address + runtime::hook_end(record, offset);
    if (image.processor.machine == runtime::Machine::kArm) function.address &= ~uint64_t{1};  // Means Thumb.
  });
  if (!bypassed.empty()) {
    catalog_.problems.push_back(fmt::format(
        "Some calls of {} may be missing: they can bypass the wrappers, as the link's notes said.",
        fmt::join(bypassed, ", ")));
  }
  if (!whole) {
    catalog_.problems.push_back("Some of " + image.path +
                                " was compiled by another version of calltape: rebuild all of it.");
  }
  return functions;
}

void Sites::add_sites(uint64_t id, const ImageEntry& image, const FunctionsByKey& functions) {
  ImageSites& decoded = images_[id];
  const runtime::SiteNumbers numbers(sites_of(image));
  decoded.ids = numbers.count();
  const Signatures signatures = add_signatures(image);
  numbers.for_each_site(sites_of(image), [&](size_t site, const SiteRecord& record) {
    const auto function = functions.find(record.function);
    const bool is_event = record.kind >= SiteKind::kEnter && record.kind <= SiteKind::kCall;
    if (function == functions.end() || (!is_event && record.kind != SiteKind::kValue)) return;
    decoded.places.push_back({static_cast<uint32_t>(site), record.frame_offset});
    decoded.sites.push_back(decode(record, function->second));
    if (!signatures.empty()) attach_signature(signatures, record.function, decoded.sites.back());
  });
  catalog_.modules.push_back({image.path, static_cast<uint32_t>(functions.size()),
                              static_cast<uint32_t>(decoded.sites.size()), image.executable,
                              image.processor});
}

Sites::Signatures Sites::add_signatures(const ImageEntry& image) {
  Signatures signatures;
  const auto add = [&](size_t, const SiteRecord& record) {
    if (record.kind != SiteKind::kSignature) return;
    const auto [name, encoding] = runtime::text_of(record);
    const auto [entry, added] = signatures_.try_emplace(encoding);
    std::optional<instrument::Signature>& signature = entry->second;
    if (added) signature = instrument::decode_signature(encoding);
    const NameId callee = (record.flags & abi::kOfCallee) != 0 ? name_for_symbol(name) : kNone;
    if (signature) signatures[{record.function, callee}] = &*signature;
  };
  runtime::for_each_record(sites_of(image), add);
  runtime::for_each_record(notes_of(image), add);
  return signatures;
}

void Sites::attach_signature(const Signatures& signatures, uint64_t key, SiteInfo& site) {
  const bool own =
      site.kind == SiteKind::kEnter || site.kind == SiteKind::kAgain || site.kind == SiteKind::kExit;
  if (!own && (site.kind != SiteKind::kOut || site.callee.function == kNone)) return;
  const auto signature = signatures.find({key, site.callee.name});
  if (signature == signatures.end()) return;
  site.signature = signature->second;
  // Each file may declare a callee with other names.
  const FunctionId function = own ? site.function : site.callee.function;
  if (!named_signatures_.insert({function, site.signature}).second) return;
  std::vector<std::string>& names = catalog_.functions[function].value_names;
  const size_t known = names.size();
  for (std::string& name : value_names(*site.signature)) {
    if (std::ranges::count(std::span(names).first(known), name) == 0) names.push_back(std::move(name));
  }
}

SiteInfo Sites::decode(const SiteRecord& record, FunctionId function) {
  SiteInfo site{record.kind, record.flags, function, kNone, {}};
  const auto [name, own_file] = runtime::text_of(record);
  const auto file = [&, own_file = own_file] {
    return own_file.empty() ? catalog_.functions[function].file : normal_path(own_file);
  };
  catalog_.functions[function].calls_out |=
      record.kind == SiteKind::kIndirect ||
      (record.kind == SiteKind::kOut && (record.flags & (abi::kBrief | abi::kNoReturn)) == 0);
  if (record.kind == SiteKind::kIndirect) {
    site.call_site = call_site_for(file(), record.line, std::string(name), false);
  } else if (record.kind == SiteKind::kValue) {
    site.place = record.line;
    if ((record.flags & abi::kOfCallee) != 0) site.callee.name = name_for_symbol(name);
  } else if (record.kind == SiteKind::kTail && !name.empty()) {
    site.callee.name = name_for_symbol(name);
  } else if (record.kind == SiteKind::kOut && (record.flags & abi::kAssembly) != 0) {
    site.call_site = call_site_for(file(), record.line, "asm", true);
  } else if (record.kind == SiteKind::kOut) {
    const NameId callee = name_for_symbol(name);
    name_is_called_out_[callee] = true;
    site.callee.name = callee;
    site.callee.kind = (record.flags & abi::kBrief) != 0
                           ? CalleeKind::kBrief
                           : kind_of(name, (record.flags & abi::kNoReturn) != 0);
    const NameId shown =
        (record.flags & abi::kChosen) != 0 ? intern(instrument::plain_name(names_[callee])) : callee;
    if (!name_is_traced_[callee]) site.callee.function = function_for(shown, "", 0, false, true);
    if (site.callee.function != kNone && (record.flags & abi::kChosen) != 0)
      catalog_.functions[site.callee.function].chosen = true;
    site.call_site = call_site_for(file(), record.line, instrument::short_name(names_[callee]), true);
  }
  return site;
}

void Sites::add_notes(const ImageEntry& image) {
  std::set<uint64_t> seen;
  runtime::for_each_record(notes_of(image), [&](size_t, const SiteRecord& record) {
    if (record.kind != SiteKind::kLeftInline || !seen.insert(record.function).second) return;
    const auto [name, file] = runtime::text_of(record);
    catalog_.left_inline.push_back({names_[name_for_symbol(name)], normal_path(file), record.line,
                                    std::string(reason_text(static_cast<abi::InlineReason>(record.flags)))});
  });
}

void Sites::add_targets(const TapeIndex& index) {
  const auto untraced = [this](NameId name) { return function_for(name, "", 0, false, true); };
  unknown_target_.function = untraced(intern("(unknown function)"));
  for (ProcessId process = 0; process < index.processes.size(); ++process) {
    for (const auto& [number, target] : index.processes[process].targets) {
      const NameId name =
          target.name().empty() ? intern(name_by_place(target)) : name_for_symbol(target.name());
      NameId expected = intern(behind_thunk(names_[name]));
      if (target.name().ends_with("D0Ev")) {
        const NameId deleting = intern(behind_thunk(instrument::demangle(target.name() + ".deleting")));
        if (name_is_traced_[deleting]) expected = deleting;
      }
      targets_[{process, number}] = {untraced(name), expected, kind_of(target.name(), false)};
    }
  }
}

FunctionId Sites::untraced_function(std::string name) {
  const size_t known = catalog_.functions.size();
  const FunctionId id = function_for(intern(std::move(name)), "", 0, false, true);
  catalog_.functions[id].only_sampled |= id >= known;
  return id;
}

FunctionId Sites::sampled_function(const proto::SampledCode& code) {
  if (const auto traced = functions_by_key_.find(code.function()); traced != functions_by_key_.end())
    return traced->second;
  if (!code.name().empty()) return untraced_function(instrument::demangle(code.name()));
  if (code.object().empty()) return untraced_function("(unknown function)");
  if (code.address() != 0) return untraced_function(name_by_place(code));
  return untraced_function(
      fmt::format("(somewhere in {})", std::filesystem::path(code.object()).filename().string()));
}

const Callee& Sites::untraced_target(ProcessId process, uint32_t index) const {
  const auto target = targets_.find({process, index});
  return target != targets_.end() ? target->second : unknown_target_;
}

std::shared_ptr<const SiteMap> Sites::map_of(const ProcessEntry& process) {
  std::vector<std::pair<uint32_t, uint64_t>> loads;
  loads.reserve(process.loads.size());
  for (const proto::Load& load : process.loads) loads.emplace_back(load.base(), load.image());
  std::ranges::sort(loads);
  std::weak_ptr<const SiteMap>& shared = maps_[loads];
  if (auto known = shared.lock()) return known;

  std::vector<std::pair<uint32_t, const ImageSites*>> sound_loads;
  uint64_t end = abi::kSiteStep;
  for (const auto& [base, image_id] : loads) {
    const auto image = images_.find(image_id);
    if (image == images_.end() || base < end || base + image->second.ids > UINT32_MAX) continue;
    sound_loads.emplace_back(base, &image->second);
    end = base + image->second.ids;
  }
  auto map = std::make_shared<SiteMap>(plain_sites_, end);
  for (const auto& [base, image] : sound_loads) {
    for (size_t site = 0; site < image->sites.size(); ++site)
      map->add(base + image->places[site].id_less_base, image->sites[site], image->places[site].frame_offset);
  }
  shared = latest_map_ = map;
  return map;
}

}  // namespace calltape
