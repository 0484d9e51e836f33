// Finds out whose the samples of tapes are, and decodes those of one thread.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "tools/calls/clock.h"
#include "tools/calls/sites.h"
#include "tools/calls/threads_by_tid.h"

namespace calltape {

// A sample as it was unwound.
struct StoredSample {
  struct Frame {
    FunctionId function;
    uint32_t address;  // As that of a Call. 0 unless the function is traced.
  };

  int64_t time_ns = 0;
  int64_t cpu_ns = 0;
  bool in_hooks = false;
  bool in_kernel = false;
  bool cut = false;
  std::vector<Frame> frames;  // Outermost first.
};

class SampleIndex {
 public:
  // Fills the catalog's `sampling`. Adds the functions and the threads that only samples know.
  SampleIndex(const TapeIndex& index, const ThreadsByTid& tids, Sites& sites, Catalog& catalog);

  [[nodiscard]] bool has_samples(ThreadId thread) const { return threads_.contains(thread); }

  FunctionId kernel = kNone;
  FunctionId missing_frames = kNone;

 private:
  friend class SampleFeed;

  struct ThreadSamples {
    uint32_t part = 0;
    std::vector<uint64_t> offsets;
  };

  const TapeIndex& index_;
  absl::flat_hash_map<ThreadId, ThreadSamples> threads_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, FunctionId> functions_;  // By part and id.
  FunctionId unknown_ = kNone;
};

class SampleFeed {
 public:
  // The thread must have samples.
  SampleFeed(const SampleIndex& index, ThreadId thread, const TickScale& scale);

  // INT64_MAX after the last.
  [[nodiscard]] int64_t next_ns() const { return next_.time_ns; }
  StoredSample take();

 private:
  void advance();

  const SampleIndex& index_;
  const SampleIndex::ThreadSamples& thread_;
  TickScale scale_;
  size_t packets_read_ = 0;
  proto::Packet packet_;
  int samples_read_ = 0;
  uint64_t ticks_ = 0;
  StoredSample next_;
};

}  // namespace calltape
