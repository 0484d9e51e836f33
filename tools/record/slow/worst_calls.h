// The slowest calls for each rule of `--slow`, and what all threads did during each.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "tools/record/keep/history.h"
#include "tools/record/slow/call_timer.h"

namespace calltape {

class WorstCalls {
 public:
  // `call_bytes` is the most that is kept for one call.
  WorstCalls(const SlowRule& rule, uint32_t most_calls, uint64_t call_bytes)
      : rule_(rule), most_calls_(most_calls), call_bytes_(call_bytes) {}

  // Takes a call that is over the limit. `was_over` says that it was the last time too.
  void add(const ThreadPointer& thread, const TimedCall& call, const std::string& function, bool was_over);

  // Takes from the history what belongs to the calls that ended before `ticks`: those of one process, or of
  // all if that is 0.
  void capture(const History& history, uint64_t process, uint64_t ticks);
  // The same for one thread, whose history is about to lose its oldest words.
  void capture_early(const History& history, const ThreadPointer& thread);
  // Of the calls that have yet to be captured.
  [[nodiscard]] uint64_t earliest_begin() const;

  // Whether a call has come, or has grown by much, since the last mark_saved().
  [[nodiscard]] bool has_news() const { return has_news_; }
  void mark_saved();

  // Adds their events and their SlowCall packets.
  void select(const History& history, Selection& selection, std::vector<proto::Packet>& packets) const;

  [[nodiscard]] uint64_t over_limit() const { return over_limit_; }
  [[nodiscard]] size_t size() const { return calls_.size(); }

 private:
  struct Key {
    uint64_t ticks;
    const HeldThread* thread;
    Position enter;
    auto operator<=>(const Key&) const = default;
  };
  struct Kept {
    ThreadPointer thread;
    std::string function;
    Position enter = 0;
    PiecePointer enter_piece;
    uint64_t begin_ticks = 0;
    uint64_t end_ticks = 0;
    uint64_t saved_ticks = 0;
    bool captured = false;
    Selection events;
  };

  void cut_events(const History& history, const Kept& call, Selection& selection) const;

  const SlowRule& rule_;
  uint32_t most_calls_;
  uint64_t call_bytes_;
  std::map<Key, Kept> calls_;  // Quickest first.
  uint64_t over_limit_ = 0;
  bool has_news_ = false;
  bool all_captured_ = true;
};

// How many words before a call each thread keeps: enough to show what a blocked thread is waiting in, and
// mostly a few ordinary calls to compare with.
inline constexpr uint64_t kWordsBeforeCall = 256;

}  // namespace calltape
