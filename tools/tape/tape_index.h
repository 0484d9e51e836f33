// One pass over tapes: keeps all that is not events, and where each thread's events lie.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "proto/calltape.pb.h"
#include "runtime/core/processor.h"
#include "tools/tape/tape_reader.h"

namespace calltape {

struct PacketPlace {
  uint64_t sequence;
  uint64_t offset;
};

struct SchedulingPlace {
  uint64_t first_ticks;
  uint64_t offset;
};

struct ThreadEntry {
  uint32_t process;  // An index into TapeIndex::processes.
  uint32_t number;
  uint32_t tid = 0;
  std::string name;
  uint64_t name_sequence = 0;  // Of the packet that gave the name; the latest counts.
  uint64_t first_ticks = UINT64_MAX;
  uint64_t ended_ticks = 0;
  uint64_t parent_process = 0;
  uint32_t parent_thread = 0;
  uint64_t fork_ticks = 0;
  std::vector<PacketPlace> packets;  // In order.
};

struct ProcessEntry {
  uint32_t part;
  proto::Process facts;  // Only the id, if its packet is missing.
  std::vector<proto::Load> loads;
  std::map<uint32_t, proto::Target> targets;
  std::optional<proto::Ending> ending;
  std::vector<proto::SlowCall> slow_calls = {};
  std::optional<proto::SwitchedOff> switched_off = std::nullopt;
  std::vector<uint64_t> stack_packets = {};  // The offsets of its Mapping, Stack and StackCopy packets.
};

struct ImageEntry {
  std::string path;
  std::vector<uint64_t> records;  // Words, for their alignment.
  uint64_t sites_bytes;
  uint64_t total_bytes;
  uint64_t sites_address;
  bool executable;
  runtime::Processor processor = {};
};

struct SampledThread {
  std::string name;
  std::vector<uint64_t> offsets;  // Of its packets, in order.
};

// What one writer wrote to one file.
struct Part {
  const TapeReader* file;
  std::optional<proto::Clock> first_clock;
  std::optional<proto::Clock> last_clock;
  std::optional<proto::Sampling> sampling = std::nullopt;
  std::vector<proto::SampledCode> sampled_code = {};
  // By pid, tid and `since_ticks`.
  std::map<std::tuple<uint32_t, uint32_t, uint64_t>, SampledThread> sampled_threads = {};
};

struct TapeIndex {
  std::deque<TapeReader> files;
  std::vector<Part> parts;
  std::vector<ProcessEntry> processes;
  std::vector<ThreadEntry> threads;
  std::map<uint64_t, ImageEntry> images;
  std::map<proto::Loss::Cause, uint64_t> losses;
  // By part and tid, each in order.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, std::vector<SchedulingPlace>> scheduling;
  uint64_t event_bytes = 0;  // Uncompressed.
  uint32_t version = 0;
  bool repeats_processes = false;
  std::vector<std::string> damage;  // Sentences for the user.
};

// Throws std::runtime_error for a file that cannot be read, is no tape, or is of a newer format.
TapeIndex index_tapes(const std::vector<std::string>& paths);

}  // namespace calltape
