// What the events say of each thread's end: the calls that were open, and the last ones that were made.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

struct SeenCall {
  Call call;  // Its `values` are those below.
  std::shared_ptr<const CallValues> values;
  uint64_t count = 1;  // Of like calls in a row, which `call` spans.
  bool open = true;
};

class LastCalls final : public CallSink {
 public:
  LastCalls(size_t threads, uint32_t wanted);

  // The thread's stack was saved at this time, and calls that began later have no part in it.
  void set_limit(ThreadId thread, int64_t saved_ns) { threads_[thread].limit_ns = saved_ns; }

  void open(const Call& call) override;
  void close(const Call& call) override;
  void gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) override;
  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override;

  // Innermost first. Those that left by a tail call into untraced code may in truth be over.
  [[nodiscard]] std::vector<SeenCall> open_calls(ThreadId thread) const;
  // In the order in which they began. They are from after the limit only if the tape has none from before.
  [[nodiscard]] std::vector<SeenCall> latest(ThreadId thread) const;

 private:
  static constexpr uint64_t kNotKept = UINT64_MAX;

  struct ThreadCalls {
    int64_t limit_ns = INT64_MAX;
    bool has_calls_before_limit = false;
    std::vector<SeenCall> ring;
    uint64_t kept = 0;
    std::vector<uint64_t> places;   // By depth: the value of `kept` when the open call began.
    std::vector<SeenCall> cut_off;  // Closed without an event of their own, since the last that had one.
  };

  [[nodiscard]] SeenCall& slot(ThreadCalls& thread, uint64_t place) const {
    return thread.ring[place & mask_];
  }

  std::vector<ThreadCalls> threads_;
  uint32_t wanted_;
  uint64_t mask_;
};

}  // namespace calltape
