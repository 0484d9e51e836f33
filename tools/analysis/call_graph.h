// Who calls whom, how often and through which pointer: the numbers of `calltape graph`.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <tuple>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/calls/function_table.h"
#include "tools/calls/measured_time.h"
#include "tools/calls/per_thread.h"

namespace calltape {

struct Edge {
  FunctionId caller = kNone;  // kNone if none is known.
  FunctionId callee = kNone;
  CallSiteId site = kNone;  // kNone for direct calls.
  uint64_t calls = 0;       // 0 if all of them began before the tape.
  // Of the calls that were not inside another call of the callee, so a function's incoming edges add up to
  // its total time.
  TimeSum time;
};

class CallGraph final : public CallSink {
 public:
  explicit CallGraph(const Catalog& catalog);

  void open(const Call& call) override;
  void close(const Call& call) override;
  void leaf(const Call& call) override;
  void thread_ended(ThreadId thread) override;

  // In the order in which their first calls ended. The graph takes no more calls after this.
  std::vector<Edge> finish();

 private:
  static constexpr unsigned kCacheBits = 14;

  void switch_and_open(const Call& call);
  uint32_t& cached_edge(const Call& call);
  [[nodiscard]] bool is_ready(const Edge& edge, const Call& call) const;
  void prepare_and_close(const Call& call);

  size_t function_count_;
  PerThread<FunctionTable<uint32_t>> open_calls_;
  std::vector<Edge> edges_;      // The first matches no call, and fills the empty cache.
  std::vector<uint32_t> cache_;  // Direct-mapped, in front of index_.
  absl::flat_hash_map<std::tuple<FunctionId, FunctionId, CallSiteId>, uint32_t> index_;
};

}  // namespace calltape
