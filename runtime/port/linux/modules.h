// The traced executables and shared objects of a process, and the site ids of each.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/core/packet_writer.h"
#include "runtime/module/interface.h"

namespace calltape::runtime {

// Which hooks of a module's code are patched off.
enum class CodeState : uint8_t {
  kAllOn,
  kByRules,  // Those that the rules leave off.
  kAsleep,   // All but those that must run while recording is off.
  kOutdated  // Any.
};

// One load of a module. It outlives the module, and serves again when the same file is loaded again.
struct LoadedModule {
  LoadedModule* next;
  Module* module;    // Null while it is not loaded.
  ImageFacts image;  // Its records are copies, or empty, once unloaded. Big-endian ones always are.
  uint32_t base;
  SiteNumbers numbers;
  RecordIndex records;
  bool image_sent;
  std::span<Target> targets;  // One for each of its functions; see targets.h.
  bool targets_listed;
  // See switcher.h.
  std::span<uint8_t> switches;  // By Module::switch_index().
  CodeState code;
  bool planned;  // The switches and the next two follow the rules.
  bool has_off;
  bool has_stop;
};

void load_module(Module& module);
void unload_module(Module& module);

// Makes all hooks return at once, for good.
void end_modules();

// These need the process's mutex.
LoadedModule* const& first_module();
void write_modules(PacketWriter& packets);

// The loadable segments of a module, and where each lies.
template <typename Visit>
void for_each_segment(const Module& module, Visit visit) {
  const auto* header = static_cast<const ElfW(Ehdr)*>(module.elf_header);
  if (header == nullptr) return;
  const auto start = reinterpret_cast<uintptr_t>(header);
  std::optional<uintptr_t> load_bias;
  for (const ElfW(Phdr) & segment :
       std::span(reinterpret_cast<const ElfW(Phdr)*>(start + header->e_phoff), header->e_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    if (!load_bias) load_bias = start - segment.p_vaddr;  // The first one starts with the header.
    visit(segment, *load_bias + segment.p_vaddr);
  }
}

// The file that holds an address, as the dynamic linker knows it. The name is empty for the executable.
struct ObjectFile {
  std::string_view name;
  uintptr_t load_bias;
  const void* start;  // Its first page.
  uintptr_t plt_slots_begin;
  uintptr_t plt_slots_end;
};
std::optional<ObjectFile> find_object(uintptr_t address);

// Needs the process's mutex.
std::string_view path_of(const ObjectFile& object);

}  // namespace calltape::runtime
