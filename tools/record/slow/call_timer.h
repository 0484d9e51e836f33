// Times the watched calls of one thread, as its words come.
//
// The reader rebuilds every frame of a whole tape. This must keep up with a running program, so its stack is
// sparse: it has the watched calls, the calls into untraced code, and the calls that those make back. Any
// other event costs a look-up and a comparison with the innermost of these.
//
// Stamps bound each event from both sides. A duration is what those bounds make sure of, so a call is never
// taken for slower than it was. Time that the thread waited for the recorder does not count.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <vector>

#include "tools/record/keep/thread_history.h"
#include "tools/record/slow/watchlist.h"

namespace calltape {

struct TimedCall {
  WatchId function;
  Position enter;
  const PiecePointer& enter_piece;
  uint64_t begin_ticks;
  uint64_t end_ticks;
  uint64_t ticks;         // Its duration so far.
  uint64_t ticks_before;  // The duration with which it was last reported, or 0.
  bool first_end;         // It has ended, or left its stack, for the first time.
  uint64_t unseen_ticks;  // How much longer it may have lasted, if its end left no event.
};

class CallTimer {
 public:
  class Listener {
   public:
    // May come several times for one call, with durations that never fall.
    virtual void timed(const TimedCall& call) = 0;
    [[nodiscard]] virtual double ns_per_tick() const = 0;

   protected:
    ~Listener() = default;
  };

  // Takes the thread's pieces in order.
  void scan(const PiecePointer& piece, const SiteTable& table, Listener& listener);

  // The thread had no further event up to `ticks`, and had all that were scanned by `seen_ticks`. Reports the
  // calls that are open.
  void idle_until(uint64_t ticks, uint64_t seen_ticks, Listener& listener);
  // The same, for good.
  void finish(uint64_t ticks, Listener& listener);

  // No call that may yet be reported began before these ticks, unless it is still to be scanned.
  [[nodiscard]] uint64_t earliest_begin() const;

 private:
  struct Frame {
    uint32_t address = 0;
    WatchId function = 0;
    uint32_t callee_name = 0;
    bool untraced = false;  // It has the address of its caller.
    bool no_return = false;
    bool called_by_untraced = false;
    bool leaving = false;         // It has made a tail call.
    bool awaits_callee = false;   // That has not been entered.
    bool chained = false;         // It took the place of the frame under it, which ends when it does.
    bool has_ended = false;       // At least for a while.
    bool begin_is_final = false;  // The window of its enter event has had its stamp.
    Position enter = 0;
    uint64_t begin_ticks = UINT64_MAX;  // No earlier than its true begin.
    uint64_t waited_before = 0;
    uint64_t reported_ticks = 0;
    PiecePointer enter_piece;
  };
  // A watched call that has ended since the last stamp.
  struct Ended {
    Frame frame;
    Position exit;  // 0 if it may have ended at any time since the last stamp.
    bool may_go_on;
  };

  void other_word(runtime::Word word, Position at, const WatchedSite& latest, uint32_t latest_address);
  void event(const WatchedSite& site, uint32_t address, Position at);
  void enter(const WatchedSite& site, uint32_t address, Position at);
  void go_outside(const WatchedSite& site, uint32_t address, Position at);
  void resume(const WatchedSite& site, uint32_t address, Position at);
  void push(WatchId function, uint32_t address, Position at);
  void pop();
  uint32_t& open_count(WatchId function) { return open_counts_[function % open_counts_.size()]; }
  bool is_open(WatchId function);
  [[nodiscard]] size_t frames_around(uint32_t entered) const;
  void leave(Position exit, bool may_go_on);
  void leave_chain(Position exit);
  void unwind_to(size_t kept, Position at, bool landed, bool may_go_on);
  void end_window(uint64_t ticks, Position at);
  void park(Frame frame);
  void report(Frame& frame, uint64_t end_ticks, bool ended, uint64_t unseen_ticks = 0);
  void forget_stack();
  [[nodiscard]] int32_t reach() const;

  std::vector<Frame> frames_;
  std::array<uint32_t, 256> open_counts_{};  // Of frames, by a hash of their function: spares most searches.
  std::vector<Ended> ended_;
  // Watched calls that a jump or a switch of stacks left, by address, in case they go on.
  absl::flat_hash_map<uint32_t, Frame> parked_;
  bool bottom_is_traced_ = false;  // Calls that began before the first event lie under `frames_`.
  bool some_functions_off_ = false;

  Position next_ = 0;
  runtime::Word latest_event_ = 0;
  uint64_t stamp_ticks_ = 0;
  uint64_t waited_ticks_ = 0;
  // Of the window that has yet to get its stamp. Its time went after the first of these two events and before
  // the one that follows the second. They are 0 if nothing says so.
  Position first_busy_ = 0;
  Position last_busy_ = 0;
  Position charge_ = 0;  // Its charge event or the note of that, if it has one.
  runtime::Word work_note_ = 0;
  bool window_has_calls_ = false;

  // For the length of a call of the public functions.
  Listener* listener_ = nullptr;
  PiecePointer piece_;
};

}  // namespace calltape
