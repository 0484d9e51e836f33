// Joins the samples of one thread with its open calls.
//
// A sample's time says in which window it lies, but the times of the events there are only estimates. So it
// is given out at the first event at which the open calls are those of its own frames.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/calls/frame.h"
#include "tools/calls/sample_feed.h"

namespace calltape {

class SamplePlacer {
 public:
  SamplePlacer(const SampleIndex& index, ThreadId thread, const TickScale& scale, CallSink& sink);

  [[nodiscard]] int64_t next_ns() const { return feed_.next_ns(); }
  void drop_before(int64_t time_ns);

  // `charged` is the frame whose loop or copy ends the window, and so took nearly all of its time.
  void begin_window(int64_t start_ns, int64_t end_ns, std::optional<StoredSample::Frame> charged,
                    bool some_off);
  // These two take the open calls, outermost first. A window may have no events.
  void before_event(std::span<const Frame> open, bool is_last);
  void end_window(std::span<const Frame> open);

  // Gives out all that are left, after the thread's last event.
  void finish(std::span<const Frame> open, bool some_off = false);

 private:
  bool place_if_fitting(const StoredSample& stored, std::span<const Frame> open, bool may_be_outside);
  void cut_at_false_frame(StoredSample& stored, std::span<const Frame> open) const;
  void place_anyway(StoredSample stored, std::span<const Frame> open, bool may_be_outside);
  bool join(const StoredSample& stored, std::span<const Frame> open, bool may_be_outside);
  void add_calls(std::span<const Frame> calls);
  void add_code(std::span<const StoredSample::Frame> frames);
  void add_frame(FunctionId function, uint32_t depth = kNone);
  void give_out(const StoredSample& stored);

  const SampleIndex& index_;
  SampleFeed feed_;
  CallSink& sink_;
  std::vector<StoredSample> waiting_;
  int64_t start_ns_ = 0;
  int64_t end_ns_ = 0;
  std::optional<StoredSample::Frame> charged_;
  bool some_off_ = false;
  bool window_has_events_ = false;
  std::vector<StoredSample::Frame> seen_;  // The calls that were innermost at some time in the window.

  CpuSample sample_;
  // The untraced function that the latest frame calls. A tail call may have taken it off the real stack.
  std::optional<CpuSample::Frame> callee_;
};

}  // namespace calltape
