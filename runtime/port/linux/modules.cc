#include "runtime/port/linux/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <utility>

#include "runtime/port/linux/process.h"
#include "runtime/port/linux/recorder_link.h"
#include "runtime/port/linux/switches.h"
#include "runtime/port/linux/targets.h"
#include "runtime/port/linux/threads.h"

namespace calltape::runtime {
namespace {

LoadedModule* modules = nullptr;
uint64_t next_base = abi::kSiteStep;  // No site has the id 0.

struct Losses {
  uint64_t early_events;
  uint64_t other_versions;
};
CALLTAPE_PER_PROCESS Losses losses{};

void end_module(Module& module) {
  module.mode = Module::Mode::kEnded;
  module.bias = Module::kChecked | Module::kNoBase;
}

Bytes lasting_copy(Bytes bytes) {
  auto* copy = static_cast<std::byte*>(lasting_memory().allocate(bytes.size()));
  if (copy == nullptr) return {};
  std::ranges::copy(bytes, copy);
  return {copy, bytes.size()};
}

// As a tape has them. Empty if there is no memory.
Bytes little_endian_records(Bytes records) {
  if (!kThisProcessor.big_endian) return records;
  const Bytes copy = lasting_copy(records);
  for_each_record(records.first(copy.size()), [&](size_t offset, const abi::SiteRecord&) {
    auto& record = *reinterpret_cast<abi::SiteRecord*>(const_cast<std::byte*>(&copy[offset]));
    const auto swap = [](auto&... fields) { ((fields = little(fields)), ...); };
    swap(record.size, record.version, record.function, record.line, record.code, record.hook,
         record.frame_offset);
  });
  return copy;
}

// The recorder has the images that it was sent, also those from before a fork.
void write_module(PacketWriter& packets, LoadedModule& loaded) {
  if (!std::exchange(loaded.image_sent, !settings().flight_recorder)) {
    packets.image(loaded.image);
  }
  packets.load(process.id, loaded.image.id, loaded.base);
}

void write_losses(PacketWriter& packets) {
  packets.loss(LossCause::kTooEarly, losses.early_events);
  packets.loss(LossCause::kOtherVersion, losses.other_versions);
  if (!settings().flight_recorder) losses = {};  // The recorder adds them up.
}

std::optional<RecordIndex> index_records(Bytes sites, const SiteNumbers& numbers, uint32_t base) {
  size_t count = 0;
  for_each_record(
      sites, [&](size_t, const abi::SiteRecord& record) { count += RecordIndex::holds(record) ? 1 : 0; });
  count = RecordIndex::entries_for(count);
  auto* entries =
      static_cast<RecordIndex::Entry*>(lasting_memory().allocate(count * sizeof(RecordIndex::Entry)));
  if (entries == nullptr) return std::nullopt;
  RecordIndex index({entries, count});
  numbers.for_each_site(sites, [&](size_t site, const abi::SiteRecord& record) {
    if (RecordIndex::holds(record))
      index.add(base + site, reinterpret_cast<const std::byte*>(&record) - sites.data());
  });
  return index;
}

// Finds or makes the module's entry. Null if memory or site ids have run out.
LoadedModule* entry_for(const Module& module) {
  const Bytes sites(module.sites_begin, module.sites_end);
  const Bytes notes(module.notes_begin, module.notes_end);
  const uint64_t image = image_id(sites, notes);
  for (LoadedModule* loaded = modules; loaded != nullptr; loaded = loaded->next) {
    if (loaded->image.id == image && loaded->module == nullptr) return loaded;
  }
  const SiteNumbers numbers(sites);
  if (next_base + numbers.count() > UINT32_MAX) return nullptr;
  auto* loaded = lasting_memory().make<LoadedModule>();
  const size_t switch_count = Module::switch_index(numbers.count());
  auto* switches = static_cast<uint8_t*>(lasting_memory().allocate(switch_count + 1));
  const std::optional<RecordIndex> records = index_records(sites, numbers, next_base);
  const Bytes tape_sites = little_endian_records(sites);
  const Bytes tape_notes = little_endian_records(notes);
  if (loaded == nullptr || switches == nullptr || !records || tape_sites.size() != sites.size() ||
      tape_notes.size() != notes.size())
    return nullptr;
  loaded->switches = {switches, switch_count};
  loaded->numbers = numbers;
  loaded->records = *records;
  const std::optional<ObjectFile> object = find_object(reinterpret_cast<uintptr_t>(&module));
  loaded->base = std::exchange(next_base, next_base + numbers.count());
  loaded->image = {image,
                   object ? path_of(*object) : settings().executable,
                   tape_sites,
                   tape_notes,
                   reinterpret_cast<uintptr_t>(sites.data()) - (object ? object->load_bias : 0),
                   !object || object->name.empty()};
  loaded->next = modules;
  std::atomic_signal_fence(std::memory_order_release);  // Another thread may fork at any time.
  modules = loaded;
  if (!settings().flight_recorder) {
    RecorderPackets packets;
    write_module(packets, *loaded);
  }
  return loaded;
}

// Returns whether this call made the module record.
bool enrol(Module& module) {
  const Inside inside;
  const bool recording = begin_process();
  const SwitchLock locked;
  if (module.mode != Module::Mode::kUnloaded) return false;
  const bool same_version = module.version == kInterfaceVersion;
  LoadedModule* loaded = recording && same_version ? entry_for(module) : nullptr;
  if (recording && same_version && loaded == nullptr)
    complain({"no memory or site ids are left to trace a library"});
  losses.other_versions += same_version ? 0 : 1;
  losses.early_events += same_version ? std::exchange(module.early_lost, 0) : 0;
  if (recording && !settings().flight_recorder) {
    RecorderPackets packets;
    write_losses(packets);
  }
  if (loaded == nullptr) {
    end_module(module);
    return false;
  }
  loaded->module = &module;
  list_functions(*loaded);  // Now, rather than in the middle of some call.
  module.switches =
      reinterpret_cast<uintptr_t>(loaded->switches.data()) - (loaded->base >> CALLTAPE_SWITCH_SHIFT);
  module.id_bias =
      loaded->base - loaded->numbers.first() -
      abi::site_number(static_cast<int64_t>(uint64_t{reinterpret_cast<uintptr_t>(module.sites_begin)}));
  module.emulated_pid = emulated_pid;
  module.records = loaded->records;
  if (!arrange_new_module(*loaded)) {
    complain({"no memory is left to apply the patterns to ", loaded->image.path, ", so it is not traced"});
    forget_module(*loaded);
    end_module(module);
    return false;
  }
  return true;
}

}  // namespace

void load_module(Module& module) {
  if (!enrol(module)) return;
  for (const Word word : std::span(module.early_events, module.early_count)) {
    const uint32_t site = site_of(word) + module.id_bias;
    if ((module.bits_of(site) & Module::kSiteOff) == 0) Hooks<LinuxPort>::event(word - site_of(word) + site);
  }
}

// This also runs at exit, and later destructors may still call into the module. So its hooks stay on.
void unload_module(Module& module) {
  const Inside inside;
  const SwitchLock locked;
  for (LoadedModule* loaded = modules; loaded != nullptr; loaded = loaded->next) {
    if (loaded->module != &module || loaded->image.executable) continue;
    forget_module(*loaded);
    if (loaded->image.sites.data() != module.sites_begin) continue;
    loaded->image.sites = loaded->image_sent ? Bytes() : lasting_copy(loaded->image.sites);
    loaded->image.notes = loaded->image_sent ? Bytes() : lasting_copy(loaded->image.notes);
  }
}

void end_modules() {
  static std::atomic<bool> done = false;
  if (done.exchange(true)) return;
  const Inside inside;
  const SwitchLock locked;
  for (const LoadedModule* loaded = modules; loaded != nullptr; loaded = loaded->next) {
    if (loaded->module != nullptr) end_module(*loaded->module);
  }
}

LoadedModule* const& first_module() { return modules; }

void write_modules(PacketWriter& packets) {
  for (LoadedModule* loaded = modules; loaded != nullptr; loaded = loaded->next)
    write_module(packets, *loaded);
  write_losses(packets);
}

std::optional<ObjectFile> find_object(uintptr_t address) {
  dl_find_object found;  // Unlike dladdr, this takes no lock.
  if (_dl_find_object(reinterpret_cast<void*>(address), &found) != 0) return std::nullopt;
  const link_map& map = *found.dlfo_link_map;
  ObjectFile object{map.l_name != nullptr ? map.l_name : "", map.l_addr, found.dlfo_map_start, 0, 0};
  // For the executable the map may be that of one segment.
  if (object.name.empty())
    object.start = reinterpret_cast<const void*>(getauxval(AT_PHDR) & ~(cpu::kPageBytes - 1));
  constexpr size_t kReservedSlots = 3;
  size_t slots = kReservedSlots;
  for (const ElfW(Dyn)* entry = map.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_PLTGOT) object.plt_slots_begin = entry->d_un.d_ptr;
    if (entry->d_tag == DT_PLTRELSZ) slots += entry->d_un.d_val / sizeof(ElfW(Rela));
  }
  object.plt_slots_end = object.plt_slots_begin + slots * sizeof(uintptr_t);
  return object;
}

std::string_view path_of(const ObjectFile& object) {
  if (object.name.empty()) return settings().executable;
  // A name without a slash is that of the vDSO, which is no file.
  if (object.name.find('/') == std::string_view::npos) return lasting_memory().join({object.name});
  return emulated_pid != 0 ? path_outside_emulator(object.name) : absolute_path(object.name);
}

}  // namespace calltape::runtime
