// Chooses the calls that `calltape explain` explains, and typical calls to compare each with.
#pragma once

#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/calls/function_table.h"
#include "tools/calls/per_thread.h"

namespace calltape {

struct Outlier {
  Call call;                       // As it last closed, without its values.
  uint64_t function_calls = 0;     // How many calls of its function the tape has.
  std::vector<uint64_t> typical;   // The serials of calls near the median. The same for all of one function.
  const SlowCall* kept = nullptr;  // Set if `record --slow` kept it.
};

class OutlierSearch final : public CallSink {
 public:
  // With fewer other calls than this, nobody can say what is typical of a function.
  static constexpr uint64_t kEnoughPeers = 4;

  // Looks for the `count` slowest calls of `functions`. Without any, for the calls that `record --slow` kept,
  // or else for those that exceed their function's median most.
  OutlierSearch(const Catalog& catalog, const std::vector<FunctionId>& functions, size_t count);

  void open(const Call& /*call*/) override {}
  void close(const Call& call) override;
  void leaf(const Call& call) override { close(call); }
  void abandon(const Call& call) override;
  void thread_ended(ThreadId thread) override { last_closed_.forget(thread); }

  // Worst first.
  std::vector<Outlier> finish();

 private:
  enum class Goal : uint8_t { kSlowest, kKept, kUnusual };
  struct Sample {
    int64_t duration_ns = 0;
    uint64_t serial = 0;
  };
  // What every call needs is apart from the rest, to be dense in the cache.
  struct Gate {
    uint64_t calls = 0;
    int64_t slow_ns = -1;                // A longer call may be among the slowest.
    uint64_t sample_below = UINT64_MAX;  // A call is sampled if the hash of its serial is below this.
  };
  struct Found {
    std::vector<Call> slowest;  // A heap, with the quickest in front.
    std::vector<Sample> samples;
    std::vector<size_t> kept;  // Indexes of Catalog::slow_calls.
  };
  struct KeptMatch {
    Call call;
    int64_t distance_ns = INT64_MAX;
  };

  void prepare_and_close(const Call& call);
  void note(const Call& call, bool recursive);
  void note_slow(const Call& call, bool recursive);
  void note_sample(const Call& call);
  [[nodiscard]] int64_t median_of(FunctionId function) const;
  [[nodiscard]] std::vector<Outlier> slowest() const;
  [[nodiscard]] std::vector<Outlier> kept() const;
  [[nodiscard]] std::vector<Outlier> unusual() const;
  [[nodiscard]] std::vector<uint64_t> typical_calls(FunctionId function,
                                                    const std::vector<Outlier>& outliers) const;

  const Catalog& catalog_;
  Goal goal_;
  size_t count_;
  std::vector<Gate> gates_;
  std::vector<Found> found_;
  std::vector<KeptMatch> kept_;
  PerThread<FunctionTable<uint64_t>> last_closed_;  // The serial of each function's latest call.
};

}  // namespace calltape
