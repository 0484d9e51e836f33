#include "runtime/port/linux/targets.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/port/linux/elf_symbols.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/recorder_link.h"
#include "runtime/port/linux/threads.h"

namespace {
constinit std::atomic<calltape::runtime::Target*> no_targets = nullptr;
}  // namespace

constinit calltape::runtime::TargetTable __calltape_targets = {0, &no_targets};

namespace calltape::runtime {
namespace {

// The address of an entry that must be checked before it is used again. It belongs in another bucket, so
// hooks miss the entry.
constexpr uintptr_t doubted(uintptr_t address) { return ~address; }

TargetFile* files = nullptr;
uint32_t untraced_count = 0;
size_t entry_count = 0;

// Marks a change of the table. Another thread may fork meanwhile, and the child then inherits half of it.
class TableChange {
 public:
  TableChange() { ++under_way; }
  ~TableChange() { --under_way; }
  TableChange(const TableChange&) = delete;
  TableChange& operator=(const TableChange&) = delete;

  static inline std::atomic<uint32_t> under_way = 0;
};

std::atomic<Target*>& bucket_of(uintptr_t address) {
  const uintptr_t index = address >> CALLTAPE_TARGET_HASH_SHIFT & __calltape_targets.mask;
  return __calltape_targets.buckets.load()[index];
}

Target* find(uintptr_t key, uintptr_t address) {
  Target* target = bucket_of(key);
  while (target != nullptr && target->address != address) target = target->next;
  return target;
}
Target* find(uintptr_t address) { return find(address, address); }

void link_in(Target& target, std::atomic<Target*>& bucket) {
  target.next = bucket.load();
  bucket = &target;
}

// Old bucket arrays are not freed, since a hook may be reading one. Without memory, chains just get longer.
void make_room(size_t more) {
  const TableChange change;
  entry_count += more;
  const size_t old_size = __calltape_targets.mask + 1;
  if (2 * entry_count <= old_size) return;
  const size_t size = std::max<size_t>(std::bit_ceil(4 * entry_count), 512);
  auto* buckets = static_cast<std::atomic<Target*>*>(lasting_memory().allocate(size * sizeof(Target*)));
  if (buckets == nullptr) return;
  for (std::atomic<Target*>& bucket : std::span(__calltape_targets.buckets.load(), old_size)) {
    for (Target* target = bucket.exchange(nullptr); target != nullptr;) {
      Target* next = target->next;
      link_in(*target, buckets[target->key >> CALLTAPE_TARGET_HASH_SHIFT & (size - 1)]);
      target = next;
    }
  }
  __calltape_targets.buckets = buckets;
  __calltape_targets.mask = size - 1;
}

void unlink(const Target& target) {
  std::atomic<Target*>* link = &bucket_of(target.key);
  while (*link != nullptr && *link != &target) link = &link->load()->next;
  if (*link != nullptr) *link = target.next.load();
  --entry_count;
}

struct Destination {
  const Target* traced = nullptr;
  uintptr_t address = 0;  // Beyond the PLT, unless that is not bound yet.
  bool unbound = false;
};

// Needs the process's mutex.
Destination follow(uintptr_t address) {
  for (int hops = 0; hops < 3; ++hops) {
    if (const Target* target = find(address);
        target != nullptr && tag_of(target->word) == Tag::kTracedTarget) {
      return {target, address};
    }
    const std::optional<ObjectFile> object = find_object(address);
    const uintptr_t next =
        object ? cpu::plt_destination(address, object->plt_slots_begin, object->plt_slots_end) : 0;
    if (next == 0 || !find_object(next)) break;
    if (cpu::is_lazy_binding_stub(next)) return {nullptr, address, true};
    address = next;
  }
  return {nullptr, address};
}

TargetFile* file_of(uintptr_t address) {
  const std::optional<ObjectFile> object = find_object(address);
  const ObjectFile found = object.value_or(ObjectFile{});
  const uint64_t fingerprint = object ? fingerprint_of(found.start) : 0;
  for (TargetFile* file = files; file != nullptr; file = file->next) {
    if (file->fingerprint == fingerprint && file->load_bias == found.load_bias &&
        file->linker_name == found.name)
      return file;
  }
  auto* file = lasting_memory().make<TargetFile>();
  if (file == nullptr) return nullptr;
  *file = {files,
           lasting_memory().join({found.name}),
           object ? path_of(found) : "",
           found.load_bias,
           fingerprint,
           nullptr,
           0};
  std::atomic_signal_fence(std::memory_order_release);  // Another thread may fork at any time.
  return files = file;
}

void write_target(PacketWriter& packets, const UntracedTarget& untraced, std::string_view name) {
  packets.target(process.id, target_of(untraced.target.word), untraced.file->path, untraced.file->fingerprint,
                 untraced.address_in_file, name);
}

// Index 0 stands for a target that there was no memory to describe.
Word add_untraced(uintptr_t address, const Destination& destination) {
  TargetFile* file = file_of(destination.address);
  if (Target* old = find(address, doubted(address))) {
    auto& known = *reinterpret_cast<UntracedTarget*>(old);
    if (known.file == file && known.address_in_file == destination.address - file->load_bias) {
      if (!destination.unbound) old->address = address;
      return old->word;
    }
    unlink(*old);
  }
  auto* untraced = file != nullptr ? lasting_memory().make<UntracedTarget>() : nullptr;
  if (untraced == nullptr) return target_word(Tag::kUntracedTarget, 0);
  untraced->target.key = address;
  untraced->target.address = destination.unbound ? doubted(address) : address;
  untraced->target.word = target_word(Tag::kUntracedTarget, ++untraced_count);
  untraced->file = file;
  untraced->address_in_file = destination.address - file->load_bias;
  untraced->next_in_file = file->targets;
  ++file->count;
  std::atomic_signal_fence(std::memory_order_release);
  file->targets = untraced;
  if (!settings().flight_recorder) {
    RecorderPackets packets;
    write_target(packets, *untraced, "");
  }
  make_room(1);
  link_in(untraced->target, bucket_of(address));
  return untraced->target.word;
}

template <typename Visit>
void for_each_untraced(const TargetFile& file, Visit visit) {
  for (UntracedTarget* untraced = file.targets; untraced != nullptr; untraced = untraced->next_in_file)
    visit(*untraced);
}

}  // namespace

Word target_word_for(uintptr_t address) {
  if (const Target* target = find(address)) return target->word;
  const Pause pause;
  const Inside inside;
  if (!begin_process()) return target_word(Tag::kUntracedTarget, 0);
  const Locked locked(process.mutex);
  const Destination destination = follow(address);
  if (const Target* target = find(address)) return target->word;
  if (destination.traced == nullptr) return add_untraced(address, destination);
  // The address is a PLT entry, as a pointer to a library's function is in a position-dependent executable.
  if (auto* entry = lasting_memory().make<Target>()) {
    entry->address = entry->key = address;
    entry->word = destination.traced->word;
    make_room(1);
    link_in(*entry, bucket_of(address));
  }
  return destination.traced->word;
}

abi::CalleeState classify_callee(const abi::SiteRecord& site) {
  const Pause pause;
  const Inside inside;
  begin_process();
  const Locked locked(process.mutex);
  const Destination destination = follow(cpu::probed_callee(code_of(site)));
  if (destination.unbound) return abi::CalleeState::kUnknown;
  return destination.traced != nullptr ? abi::CalleeState::kTraced : abi::CalleeState::kUntraced;
}

void doubt_untraced_targets() {
  const Inside inside;
  const Locked locked(process.mutex);
  for (const TargetFile* file = files; file != nullptr; file = file->next) {
    for_each_untraced(
        *file, [](UntracedTarget& untraced) { untraced.target.address = doubted(untraced.target.key); });
  }
}

TargetFile* const& first_target_file() { return files; }

void list_functions(LoadedModule& loaded) {
  const TableChange change;
  const Bytes sites(loaded.module->sites_begin, loaded.module->sites_end);
  const auto for_each_function = [&](auto visit) {
    loaded.numbers.for_each_site(sites, [&](size_t site, const abi::SiteRecord& record) {
      if (record.kind == abi::SiteKind::kEnter) visit(site, record);
    });
  };
  if (loaded.targets.empty()) {
    size_t count = 0;
    for_each_function([&](size_t, const abi::SiteRecord&) { ++count; });
    auto* targets = static_cast<Target*>(lasting_memory().allocate(count * sizeof(Target)));
    if (targets == nullptr) return;
    loaded.targets = {targets, count};
  }
  loaded.targets_listed = true;
  make_room(loaded.targets.size());
  auto target = loaded.targets.begin();
  for_each_function([&](size_t site, const abi::SiteRecord& record) {
    target->address = target->key = cpu::code_address(code_of(record));
    target->word = target_word(Tag::kTracedTarget, loaded.base + site);
    link_in(*target, bucket_of(target->address));
    ++target;
  });
}

void forget_module(LoadedModule& module) {
  const TableChange change;
  module.module = nullptr;
  if (!std::exchange(module.targets_listed, false)) return;
  for (const Target& target : module.targets) unlink(target);
}

void mend_targets_after_fork() {
  if (TableChange::under_way.exchange(0) == 0) return;
  __calltape_targets.mask = 0;
  no_targets = nullptr;
  __calltape_targets.buckets = &no_targets;
  entry_count = 0;
  for (LoadedModule* loaded = first_module(); loaded != nullptr; loaded = loaded->next) {
    loaded->targets_listed = false;
    if (loaded->module != nullptr) list_functions(*loaded);
  }
}

void send_targets(PacketWriter& packets) {
  for (const TargetFile* file = files; file != nullptr; file = file->next) {
    for_each_untraced(*file, [&](const UntracedTarget& untraced) { write_target(packets, untraced, ""); });
  }
}

void write_named_targets(PacketWriter& packets) {
  for (const TargetFile* file = files; file != nullptr; file = file->next) {
    const Scratch scratch(file->count * sizeof(SymbolQuery));
    auto* memory = static_cast<SymbolQuery*>(scratch.memory());
    size_t count = 0;
    if (memory != nullptr) {
      for_each_untraced(
          *file, [&](const UntracedTarget& untraced) { memory[count++] = {untraced.address_in_file}; });
    }
    const std::span queries(memory, count);
    const std::optional<ObjectFile> live = find_object(file->load_bias + (count != 0 ? memory->address : 0));
    const bool is_loaded =
        live && live->load_bias == file->load_bias && fingerprint_of(live->start) == file->fingerprint;
    const ElfSymbols symbols(file->path.data(), file->fingerprint);
    symbols.name(queries, is_loaded ? std::optional(file->load_bias) : std::nullopt);
    for_each_untraced(*file, [&](const UntracedTarget& untraced) {
      write_target(packets, untraced, name_at(queries, untraced.address_in_file));
    });
  }
}

}  // namespace calltape::runtime
