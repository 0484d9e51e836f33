// The kernel's records name a thread by its tid. But tids are reused, and an exec keeps its own.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/tape/tape_index.h"

namespace calltape {

class ThreadsByTid {
 public:
  struct Holder {
    uint64_t first_ticks;  // Of its events.
    ThreadId thread;

    auto operator<=>(const Holder&) const = default;
  };

  explicit ThreadsByTid(const TapeIndex& index) {
    for (ThreadId id = 0; id < index.threads.size(); ++id) {
      const ThreadEntry& thread = index.threads[id];
      holders_[{index.processes[thread.process].part, thread.tid}].push_back({thread.first_ticks, id});
    }
    for (auto& [key, holders] : holders_) std::ranges::sort(holders);
  }

  // The threads that had this tid in one part of the tapes, one after the other.
  [[nodiscard]] std::span<const Holder> holders(uint32_t part, uint32_t tid) const {
    const auto found = holders_.find({part, tid});
    return found != holders_.end() ? found->second : std::span<const Holder>();
  }

 private:
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, std::vector<Holder>> holders_;
};

}  // namespace calltape
