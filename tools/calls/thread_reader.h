// Reads one thread's words: gives each event a time, and hands it to the thread's StackBuilder.
//
// A window is the words up to and including a stamp. The last event of a window happened at its stamp, and
// the others are placed by estimate. A segment is the windows between two gaps or pauses; a thread starts in
// segment 0.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/core/word.h"
#include "tools/calls/clock.h"
#include "tools/calls/event_feed.h"
#include "tools/calls/gap_bridge.h"
#include "tools/calls/sample_placer.h"
#include "tools/calls/sites.h"
#include "tools/calls/stack_builder.h"
#include "tools/calls/value_reader.h"

namespace calltape {

// The stack of a thread when it forked, for the child to start with.
struct ForkPoint {
  uint64_t ticks;  // The stamp of the thread's last out event before the fork.
  std::vector<Frame>* stack;
};

// What went wrong in a reading, over all threads.
struct ReadingFaults {
  std::map<Keeping, uint64_t> dropped_events;  // By why their process kept only some.
  uint64_t lost_notes = 0;                     // Marks and counters whose text is missing.
  bool paused = false;
  bool some_functions_off = false;
  uint64_t unknown_events = 0;  // Their sites are not in the tape.
  uint64_t corrupt_packets = 0;
};

class ThreadReader {
 public:
  struct Sources {
    EventFeed feed;
    const SiteMap& site_map;
    TickScale scale;
    std::vector<ForkPoint> forks;  // Latest first.
    std::vector<Frame> inherited;
    std::vector<GapBridge::Span> slow_calls;
    Keeping keeping;
    std::optional<int64_t> switched_ns;  // When recording was last switched off or changed.
    bool ever_some_off;
    // Asks another reader of the same thread for its earlier_frames(). May be empty.
    std::function<std::vector<Frame>(uint64_t segment)> scout;
    std::unique_ptr<SamplePlacer> samples = nullptr;  // Null if there are none, or none are wanted.
  };

  ThreadReader(Sources sources, StackContext& context, ProcessStacks& process, ThreadId id, Thread& facts,
               ReadingFaults& faults);

  // Reads the windows that end by `limit_ns`. Returns when the next one ends, if there is one.
  std::optional<int64_t> read_until(int64_t limit_ns);

  // The time of the last event that was read, and what its function was calling, if that is untraced.
  [[nodiscard]] int64_t now_ns() const { return now_ns_; }
  [[nodiscard]] std::optional<CalleeKind> last_callee() const;

  // Reads on to the end of a segment, and returns the calls that it shows to have been open at its start,
  // outermost first. Segments must be asked for in rising order.
  std::vector<Frame> earlier_frames(uint64_t segment);

  // After the last window. The thread is known not to have outlived `end_ns`.
  void finish(int64_t end_ns);

 private:
  using Words = std::span<const runtime::Word>;

  bool find_window();
  bool has_next_block();
  void begin_block(EventBlock block);
  void end_segment();
  void begin_events(Words events);
  void read_window();
  void read_sampled_events(Words events);
  void read_unstamped(Words events);
  void read_resumed(runtime::Word note);
  void note_forks(uint64_t ticks);
  [[nodiscard]] int64_t steps_in(Words words) const;
  void place_events(Words events, int64_t end_ns);
  bool place_before_work(Words events, int64_t span, int64_t usual_span);
  [[nodiscard]] bool is_brief_call(runtime::Word word) const;
  [[nodiscard]] bool starts_in_brief_call() const;
  [[nodiscard]] size_t shallowest_gap(Words events) const;
  void read_events(Words events, int64_t step, int64_t doubt_ns);
  void read_any_word(const runtime::Word* word, Moment now);
  void read_note(runtime::Word word, Moment now);
  void lose_event(Moment now);

  Sources sources_;
  StackContext& context_;
  StackBuilder stack_;
  ValueReader values_;
  GapBridge bridge_;
  ThreadId id_;
  Thread& facts_;
  ReadingFaults& faults_;

  EventBlock block_;
  std::optional<EventBlock> next_block_;
  uint64_t next_sequence_ = 0;
  runtime::Word* cursor_ = nullptr;
  runtime::Word* block_end_ = nullptr;
  std::vector<runtime::Word*> window_ends_;  // Those still to come in the block, last first.
  runtime::Word* window_end_ = nullptr;      // Its stamp, or block_end_ if it has none. Null between windows.
  int64_t window_end_ns_ = 0;

  uint64_t segment_ = 0;
  bool segment_is_new_ = true;             // Its first event is yet to come.
  std::optional<int64_t> paused_from_ns_;  // Set until the pause's end is known.
  uint64_t wanted_segment_ = 0;            // By earlier_frames().
  std::vector<Frame> wanted_frames_;
  bool has_values_ = false;
  bool has_samples_ = false;  // The window that is being read.
  int64_t next_sample_ns_;

  std::optional<runtime::Word> stamped_word_;  // The last one before this window.
  int64_t last_stamp_ns_ = 0;
  int64_t now_ns_ = 0;
  int64_t usual_step_;  // The time between two words when nothing else goes on, in 1/256 ns.
};

}  // namespace calltape
