// Where `calltape snapshot`, `on` and `off` start when they look into a process or a core file.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/session.h"
#include "runtime/port/linux/targets.h"
#include "runtime/port/linux/threads.h"

namespace calltape::runtime {

struct Switches;

// Lies in the writable data of the file that holds the runtime, aligned to its size. Every pointer is to a
// variable of the runtime; all are null until the runtime has started.
struct alignas(128) Anchor {
  static constexpr std::array<char, 16> kMagic = {"calltape anchor"};
  // Changes with any structure that can be reached from here.
  static constexpr uint32_t kVersion = 1;

  // These three stay first in every version.
  std::array<char, 16> magic;
  const Anchor* self;  // Tells it from a copy.
  uint32_t version;

  const Settings* settings;
  const Process* process;
  const ClockReading* clocks_at_start;
  LoadedModule* const* first_module;
  TargetFile* const* first_target_file;
  Thread* const* first_thread;
  Chunk* const* first_ended_chunk;
  const uint64_t* dropped_with_ended_threads;
  Switches* switches;
  const int32_t* session_segment;  // Under `calltape record`.
};
static_assert(sizeof(Anchor) == alignof(Anchor));

extern constinit Anchor anchor;

}  // namespace calltape::runtime
