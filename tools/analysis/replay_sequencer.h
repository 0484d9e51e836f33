// Prints interleaved threads one after the other, in bounded memory and without temporary files.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/analysis/replay_folder.h"
#include "tools/calls/call_stream.h"
#include "tools/text/output.h"

namespace calltape {

// Formats the lines of one thread.
class ThreadPrinter {
 public:
  virtual ~ThreadPrinter() = default;
  virtual void print(const ReplayLine& line, size_t depth) = 0;
  virtual void finish() {}
};

struct SequencerOptions {
  FoldOptions folding;
  const Schedule* schedule = nullptr;
  size_t most_held_bytes = size_t{64} << 20U;  // For the threads whose turn has not come.
  std::string separator;                       // Goes between two threads.
  // Makes a printer that appends to `out`. Threads without lines get none.
  std::function<std::unique_ptr<ThreadPrinter>(ThreadId thread, ByteBuffer& out)> make_printer;
  ByteConsumer write;  // May be called on another thread.
};

// The thread whose turn it is streams out, and the text of later ones is held. When that grows too large, the
// last of them are put off to another reading of the tape. So many small threads take one reading.
class ReplaySequencer final : public CallSink {
 public:
  // Streams at least the calls of the threads that wants().
  using Read = std::function<void(CallSink& sink)>;

  // `threads` are those to print, in ascending order.
  ReplaySequencer(std::vector<ThreadId> threads, SequencerOptions options);
  ~ReplaySequencer() override;

  // Reads at least once.
  void run(const Read& read);
  // Whether the present reading still serves the thread.
  [[nodiscard]] bool wants(ThreadId thread) const {
    return thread < positions_.size() && positions_[thread] >= turn_ && positions_[thread] < limit_;
  }

  void open(const Call& call) override;
  void close(const Call& call) override;
  void leaf(const Call& call) override;
  void waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) override;
  void gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) override;
  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override;
  void mark(ThreadId thread, int64_t time_ns, std::string_view text) override;
  void counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) override;
  void thread_ended(ThreadId thread) override;

 private:
  struct Lane;

  template <typename Step>
  void advance(ThreadId thread, Step step);
  template <typename Step>
  void find_and_advance(ThreadId thread, Step step);
  Lane* lane_of(ThreadId thread);
  void add_lane(ThreadId thread, size_t position);
  void prepare_to_print(ThreadId thread, Lane& lane);
  void set_limit();
  void settle(Lane& lane);
  void separate(Lane& lane);
  void write_out(Lane& lane);

  std::vector<ThreadId> threads_;
  SequencerOptions options_;
  std::vector<uint32_t> positions_;           // In threads_, by thread.
  std::vector<std::unique_ptr<Lane>> lanes_;  // By position.
  std::vector<size_t> bytes_when_put_off_;    // By position.
  size_t turn_ = 0;                           // This reading serves the positions from turn_ up to limit_.
  size_t limit_ = 0;
  size_t held_bytes_ = 0;
  bool any_written_ = false;
  // The thread whose turn it is, once it has been seen.
  ThreadId streaming_thread_ = kNone;
  ReplayFolder* streaming_folder_ = nullptr;
  BackgroundWriter writer_;
};

}  // namespace calltape
