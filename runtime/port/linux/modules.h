// The traced executables and shared objects of a process, and the site ids of each.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/core/packet_writer.h"
#include "runtime/module/interface.h"

namespace calltape::runtime {

// One load of a module. It outlives the module, and serves again when the same file is loaded again.
struct LoadedModule {
  LoadedModule* next;
  Module* module;    // Null while it is not loaded.
  ImageFacts image;  // Its records are copies, or empty, once the module has been unloaded.
  uint32_t base;
  bool image_sent;
  std::span<Target> targets;  // One for each of its functions; see targets.h.
  bool targets_listed;
};

void load_module(Module& module);
void unload_module(Module& module);

// Makes all hooks return at once.
void switch_modules_off();

// These need the process's mutex.
LoadedModule* first_module();
void write_modules(PacketWriter& packets);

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
