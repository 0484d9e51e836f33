// Who held a lock while a call waited for it. Needs the locks' addresses, which `--calls` records.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/calls/per_thread.h"

namespace calltape {

struct LockOperation {
  enum class Kind : uint8_t { kNone, kLock, kTimedLock, kTryLock, kUnlock, kConditionWait };
  Kind kind = Kind::kNone;
  bool shared = false;  // Takes the lock for reading.

  [[nodiscard]] bool may_wait() const { return kind == Kind::kLock || kind == Kind::kTimedLock; }
};

// What each function of the catalog does to a lock.
std::vector<LockOperation> lock_operations(const Catalog& catalog);

struct LockWait {
  FunctionId function = kNone;
  ThreadId thread = kNone;
  uint64_t address = 0;  // 0 if it was not recorded.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  bool shared = false;
  bool acquired = false;

  [[nodiscard]] int64_t duration_ns() const { return end_ns - begin_ns; }
};

// The longest waits of one call.
struct LockWaits {
  void add(const Call& call, LockOperation operation);

  std::vector<LockWait> waits;
};

struct LockHolder {
  ThreadId thread = kNone;
  // The innermost calls that were open all the while, innermost first and without library code.
  std::vector<FunctionId> stack;
  uint64_t holds = 0;
  int64_t held_ns = 0;   // During the waits.
  int64_t since_ns = 0;  // When the first of the holds began, or the tape of its thread.
  bool shared = false;
  bool other_process = false;  // The lock is the same one only if it is in shared memory.
  FunctionId busy_in = kNone;  // Has a call whose own time was at least half of a hold.
};

// One call's waits for one lock.
struct Contention {
  std::vector<LockWait> waits;
  int64_t waited_ns = 0;
  std::vector<LockHolder> holders;  // Longest first.
};

// Groups the waits by lock, and keeps those that took `least_ns` in all. Longest first.
std::vector<Contention> contentions_of(const LockWaits& waits, int64_t least_ns);

// Fills in the holders. Give it all calls of all threads, with library calls.
class LockHolderSearch final : public CallSink {
 public:
  LockHolderSearch(const Catalog& catalog, const std::vector<Contention*>& contentions);

  void open(const Call& call) override;
  void close(const Call& call) override;
  void thread_ended(ThreadId thread) override;
  void finish();

 private:
  struct Frame {
    FunctionId function = kNone;
    uint64_t serial = 0;
    int64_t opened_ns = 0;
  };
  struct Hold {
    uint64_t address = 0;
    uint64_t serial = 0;  // Of the call that took the lock.
    int64_t begin_ns = 0;
    uint32_t count = 1;  // A recursive mutex is taken several times.
    bool shared = false;
    bool certain = true;  // Otherwise only an unlock can show that the attempt succeeded.
    FunctionId taker = kNone;
    FunctionId busy_in = kNone;
    int64_t busy_ns = 0;
  };
  struct ThreadState {
    std::vector<Frame> stack;
    std::vector<Hold> holds;
  };
  // How a hold is known to have lasted.
  enum class Evidence : uint8_t { kTimed, kEstimated, kReleaseOnly };

  void acquire(ThreadState& thread, const Call& call, LockOperation operation);
  void release(ThreadState& thread, const Call& call);
  void wait_for_condition(ThreadState& thread, const Call& call);
  void end_holds(ThreadId thread, int64_t end_ns);
  void blame(ThreadId thread, const Hold& hold, int64_t end_ns, Evidence evidence);
  [[nodiscard]] std::vector<FunctionId> stack_around(const ThreadState& thread, const Hold& hold) const;
  [[nodiscard]] ProcessId family_of(ThreadId thread) const;

  const Catalog& catalog_;
  std::vector<LockOperation> operations_;
  absl::flat_hash_map<uint64_t, std::vector<Contention*>> contentions_;  // By address.
  PerThread<ThreadState> threads_;
};

}  // namespace calltape
