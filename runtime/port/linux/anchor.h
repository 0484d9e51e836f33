// Where `calltape snapshot`, `on` and `off` start when they look into a process or a core file.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/targets.h"
#include "runtime/port/linux/threads.h"

namespace calltape::runtime {

struct Switches;

// Lies in the writable data of the file that holds the runtime, aligned to its size. Every pointer is to a
// variable of the runtime; `process` is set last, when the runtime starts.
struct alignas(128) Anchor {
  static constexpr std::array<char, 15> kMagic = {'c', 'a', 'l', 'l', 't', 'a', 'p', 'e',
                                                  ' ', 'a', 'n', 'c', 'h', 'o', 'r'};
  static constexpr auto kThisMachine = static_cast<uint8_t>(kThisProcessor.machine);
  static constexpr uint8_t kEmulated = UINT8_MAX;
  // Changes with any structure that can be reached from here.
  static constexpr uint32_t kVersion = 2;

  // These four stay first in every version.
  std::array<char, 15> magic;
  uint8_t machine;     // The low byte of its Machine, or kEmulated. What follows has that processor's layout.
  const Anchor* self;  // Tells it from a copy.
  uint32_t version;

  const Settings* settings = nullptr;
  const Process* process = nullptr;
  const ClockReading* clocks_at_start = nullptr;
  const ClockReading* latest_clocks = nullptr;
  LoadedModule* const* first_module = nullptr;
  TargetFile* const* first_target_file = nullptr;
  Thread* const* first_thread = nullptr;
  Chunk* const* first_ended_chunk = nullptr;
  const uint64_t* dropped_with_ended_threads = nullptr;
  Switches* switches = nullptr;
};
static_assert(sizeof(Anchor) == alignof(Anchor));

extern constinit Anchor anchor;

}  // namespace calltape::runtime
