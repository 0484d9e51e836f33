// Chooses, in one pass and in bounded memory, the calls that the page's timeline shows.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/calls/per_thread.h"
#include "tools/page/detail.h"

namespace calltape {

struct TimelineBudget {
  size_t overview_calls = 100'000;    // Spread over the whole tape.
  size_t surrounding_calls = 80'000;  // In and around slowest calls, and before each thread's end.
  size_t batch_calls = 32'768;        // How many calls are gathered before most are dropped.
};

struct ThreadTimeline {
  // In the order in which they began. The calls around each are there too, except in very deep stacks.
  std::vector<Span> spans;
  absl::flat_hash_map<uint64_t, std::string> values;  // As text, by ordinal.
  uint64_t all_spans = 0;                             // With those that were left out.
  int64_t first_ns = 0;
  int64_t last_ns = 0;
};

// A tape that fits the overview's budget is kept whole. Of a longer one, the slowest call of each function is
// always kept, and detail.h says which others are.
//
// It works like a generational garbage collector. Each batch of calls is thinned out at once. The survivors
// are thinned out again, to fit the budget, whenever they have doubled.
class Timeline final : public CallSink {
 public:
  explicit Timeline(const Catalog& catalog, TimelineBudget budget = {});

  void open(const Call& call) override;
  void close(const Call& call) override;
  void leaf(const Call& call) override;

  // By thread. Span::slowest is set on one span of each function. The timeline takes no more calls after
  // this.
  std::vector<ThreadTimeline> finish();

 private:
  struct Live {
    std::vector<uint64_t> open_ordinals;
    std::vector<Span> batch;
    uint64_t next_ordinal = 0;
    int64_t first_ns = 0;
    bool has_slowest = false;  // In the batch.
  };
  struct Survivors {
    ThreadTimeline timeline;  // Until finish(), its spans are in the order in which they ended.
    DetailRater rater;
    uint32_t chosen_depth = 0;  // Of the last span that was kept for its own sake.
  };
  struct Slowest {
    int64_t duration_ns = -1;
    uint64_t ordinal = 0;
    ThreadId thread = kNone;
  };

  Live& begin_span(const Call& call);
  void add_span(Live& live, const Call& call, uint64_t ordinal);
  void join_batch(ThreadId thread);
  uint32_t hold_values(const CallValues& values);
  void thin_batches();
  void thin_survivors();
  void drop_beaten(ThreadId thread, std::vector<Span>& spans) const;
  void rate(ThreadId thread, std::vector<Span>& spans);
  bool survives(Survivors& survivors, const Span& span, const Span* last_kept) const;

  TimelineBudget budget_;
  PerThread<Live> live_;
  std::vector<Survivors> survivors_;
  std::vector<Slowest> slowest_;  // By function.
  std::vector<ThreadId> batch_threads_;
  std::vector<uint8_t> in_batch_;         // By thread.
  std::vector<CallValues> batch_values_;  // Reused, since most are dropped before they become text.
  size_t used_values_ = 0;
  size_t batch_size_ = 0;
  size_t survivor_count_ = 0;
  size_t survivor_limit_ = 0;
  uint8_t least_overview_ = 0;
  uint8_t least_surrounding_ = 1;
};

}  // namespace calltape
