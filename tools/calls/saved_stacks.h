// The registers, stack memory and mappings that were saved of a process at a crash or a snapshot.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/calls/clock.h"
#include "tools/tape/tape_reader.h"

namespace calltape {

struct SavedThread {
  proto::Stack facts;
  std::optional<int64_t> saved_ns;         // Set if it may have gone on from there.
  std::map<uint64_t, std::string> memory;  // By address, with neighbours joined.
};

struct SavedStacks {
  std::vector<proto::Mapping> mappings;
  std::vector<SavedThread> threads;
};

// `offsets` are those of ProcessEntry::stack_packets.
SavedStacks read_saved_stacks(const TapeReader& file, std::span<const uint64_t> offsets,
                              const TickScale& scale);

}  // namespace calltape
