// Passes on the calls that a Selection wants, as if the others had not been traced.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/calls/per_thread.h"
#include "tools/filter/selection.h"

namespace calltape {

// The time of a dropped call is self time of the shown call around it. A call that crosses an end of the time
// range is cut there, and starts as kBeforeTape or ends as kUnfinished.
//
// Marks and counters pass if they lie in the wanted threads, time range and calls, however deep or brief.
//
// A sample passes if it lies in the wanted threads and time range, and has a frame that is wanted. Like time,
// it then counts for the innermost frame that is shown.
//
// Whether a call is shown is known only at its end, so open() is held back until then, or until a call inside
// it is shown. Each thread keeps its order, but threads are no longer interleaved by time.
class Filter final : public CallSink {
 public:
  Filter(const Catalog& catalog, Selection& selection, CallSink& next);

  void open(const Call& call) override;
  void close(const Call& call) override;
  void leaf(const Call& call) override;
  void abandon(const Call& call) override;
  void waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) override;
  [[nodiscard]] bool takes_runtime_work() const override { return next_.takes_runtime_work(); }
  void runtime_worked(ThreadId thread, int64_t time_ns, int64_t duration_ns) override;
  void gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) override;
  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override;
  void mark(ThreadId thread, int64_t time_ns, std::string_view text) override;
  void counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) override;
  [[nodiscard]] bool takes_samples() const override { return next_.takes_samples(); }
  void sample(const CpuSample& sample) override;
  void thread_ended(ThreadId thread) override;

 private:
  struct Frame {
    FunctionId nearest_unhidden = kNone;  // This function, or else the closest one around it.
    bool under_root = false;
    bool under_values = false;  // It, or a call around it, has the wanted values.
    bool candidate = false;
    int64_t begin_ns = 0;

    [[nodiscard]] bool is_picked() const { return under_root && under_values; }
  };
  // An open call that only its times can still rule out.
  struct Candidate {
    explicit Candidate(const Call& opened) : call(opened) {}

    Call call;
    int64_t shown_callees_ns = 0;
  };
  // A mark or counter, which must not overtake the open() of a call around it.
  struct HeldNote {
    size_t candidates;  // How many are around it.
    int64_t time_ns;
    std::string text;
    std::optional<double> value;
  };
  struct ThreadState {
    std::vector<Frame> frames;
    std::vector<Candidate> candidates;
    size_t announced = 0;  // How many of the candidates the next sink has seen open.
    std::vector<HeldNote> notes;
    // By the depth of their innermost call, which may yet turn out too short.
    std::multimap<uint32_t, CpuSample> samples;
  };
  // A call that may be resumed.
  struct Suspended {
    std::optional<Call> last_shown;
    Call::Start start = Call::Start::kResumed;  // How it began, if it was too short to show so far.
  };

  Frame frame_for(const ThreadState& thread, const Frame& outer, const Call& call);
  void add_candidate(ThreadState& thread, const Call& call, FunctionId nearest_unhidden);
  void close_candidate(ThreadState& thread, const Call& call);
  void drop_candidate(ThreadState& thread, ThreadId id);
  void announce(ThreadState& thread, size_t count);
  bool announce_for_delay(ThreadId id, int64_t time_ns, int64_t duration_ns);
  void settle_samples(ThreadState& thread, const Call& call);
  void pass_or_hold(ThreadState& thread, CpuSample sample);
  void add_note(ThreadId id, int64_t time_ns, std::string_view text, std::optional<double> value);
  void pass_notes(ThreadState& thread, ThreadId id);

  Selection& selection_;
  const FilterOptions& options_;
  CallSink& next_;
  PerThread<ThreadState> threads_;
  absl::flat_hash_map<uint64_t, Suspended> suspended_;
};

}  // namespace calltape
