// Finds where the call sequences of two runs part, without holding either sequence.
//
// A first reading keeps a running hash of each thread at a bounded number of places. Comparing those gives a
// stretch in which the sequences part, and further readings narrow it until it is short enough to keep.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tools/analysis/matched_functions.h"
#include "tools/calls/call_stream.h"

namespace calltape {

// A sequence's steps are its opened calls. Their functions and depths determine the whole tree.
class SequencePrint {
 public:
  static constexpr size_t kMostCheckpoints = 2048;

  struct Checkpoint {
    uint64_t hash = 0;
    int64_t time_ns = 0;
  };

  void add(FunctionKey function, const Call& call) {
    hash = (hash ^ (uint64_t{function} << 32 | call.depth)) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 32;
    if (++steps == next_checkpoint_) [[unlikely]]
      add_checkpoint(function, call);
  }
  void note_gap() { steps_before_gap = std::min(steps_before_gap, steps); }

  uint64_t hash = 1;
  uint64_t steps = 0;
  uint64_t stride = 1024;               // Always a power of two.
  std::vector<Checkpoint> checkpoints;  // After each `stride` steps.
  uint64_t steps_before_gap = UINT64_MAX;
  FunctionKey entry = kNone;  // The first function.
  int64_t begin_ns = 0;

 private:
  void add_checkpoint(FunctionKey function, const Call& call);

  uint64_t next_checkpoint_ = 1;
};

struct SequenceSource {
  const Catalog& catalog;
  std::span<const FunctionKey> keys;
  std::span<const SequencePrint> prints;  // By thread.
  std::function<void(CallSink&)> read;    // Gives the same calls again. Two sources may run at once.
};

struct Parting {
  struct Side {
    ThreadId thread = kNone;
    // What it calls next. kNone if it has no more calls.
    FunctionKey next = kNone;
    bool returns = false;  // It leaves the innermost call of the stack first.
    int64_t time_ns = 0;   // Of that next call, or else of its last.
  };
  Side before;
  Side after;
  uint64_t common_calls = 0;
  std::vector<FunctionKey> stack;  // Outermost first.
  bool at_gap = false;             // Events are missing up to here, so the runs themselves may not part.
};

struct SequenceDiff {
  size_t equal_threads = 0;
  size_t differing_threads = 0;
  std::vector<Parting> partings;  // Of the first few threads to part, earliest first.
  std::vector<ThreadId> only_before;
  std::vector<ThreadId> only_after;

  [[nodiscard]] bool differs() const {
    return differing_threads > 0 || !only_before.empty() || !only_after.empty();
  }
};

// Threads with equal sequences are paired first. Others go by first function and name, in order of creation.
SequenceDiff compare_sequences(const SequenceSource& before, const SequenceSource& after);

// Whether each thread has an equal in the other run.
bool have_equal_sequences(std::span<const SequencePrint> one, std::span<const SequencePrint> other);

}  // namespace calltape
