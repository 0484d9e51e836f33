#include "tools/record/slow/call_timer.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "tools/calls/charged_work.h"
#include "tools/calls/frame.h"

namespace calltape {
namespace {

using abi::SiteKind;
using runtime::Tag;
using runtime::Word;

// A tail callee's frame lies this near that of its caller, unless it is a signal handler's.
constexpr int32_t kTailCalleeBelow = frame_units(1024);
constexpr int32_t kTailCalleeAbove = frame_units(256);

// Parked calls that a longjmp left never go on. Beyond the first limit they do not hold on to their pieces,
// and at the second the older half is forgotten.
constexpr size_t kMostParkedWithPiece = 256;
constexpr size_t kMostParked = 1 << 17;

}  // namespace

// An event matters if it lies no further than this below the innermost frame.
int32_t CallTimer::reach() const {
  if (frames_.empty()) return bottom_is_traced_ ? INT32_MIN : INT32_MAX;
  return frames_.back().untraced || frames_.back().awaits_callee ? INT32_MAX : 0;
}

void CallTimer::scan(const PiecePointer& piece, const SiteTable& table, Listener& listener) {
  listener_ = &listener;
  piece_ = piece;
  if (piece->begin != next_) forget_stack();
  if (stamp_ticks_ == 0) stamp_ticks_ = piece->ticks;
  next_ = piece->end();

  const Word* const begin = piece->words.data();
  const Word* const end = begin + piece->words.size();
  const std::span entries(table.entries);
  Word latest = latest_event_;
  for (const Word* next = begin; next != end; ++next) {
    const uint32_t top = frames_.empty() ? 0 : frames_.back().address;
    const int32_t within = reach();
    for (; next != end && runtime::tag_of(*next) == Tag::kEvent; latest = *next++) {
      const SiteTable::Entry& entry = SiteTable::entry_of(entries, *next);
      if (entry.notable || depth_below(top, entry.frame_of(*next)) <= within) break;
    }
    if (next == end) break;
    const Position at = piece->begin + (next - begin);
    if (runtime::is_event(*next)) latest = *next;
    const SiteTable::Entry& entry = SiteTable::entry_of(entries, latest);
    if (runtime::tag_of(*next) != Tag::kEvent) {
      other_word(*next, at, table.sites[entry.site], entry.frame_of(latest));
    } else if (*next != 0) {
      event(table.sites[entry.site], entry.frame_of(latest), at);
    }
  }
  latest_event_ = latest;

  for (auto frame = frames_.rbegin(); frame != frames_.rend() && frame->enter >= piece->begin; ++frame) {
    if (frame->function != 0) frame->enter_piece = piece;
  }
  for (Ended& ended : ended_) {
    if (ended.frame.enter >= piece->begin) ended.frame.enter_piece = piece;
  }
  piece_ = nullptr;
}

void CallTimer::other_word(Word word, Position at, const WatchedSite& latest, uint32_t latest_address) {
  switch (runtime::tag_of(word)) {
    case Tag::kWaited:
      waited_ticks_ += back_from(runtime::ticks_of(word), stamp_ticks_);
      [[fallthrough]];
    case Tag::kStamp:
    case Tag::kPaused:
      if (window_has_calls_) end_window(runtime::ticks_of(word), at);
      stamp_ticks_ = runtime::ticks_of(word);
      // The stamp of a brief call's event comes before the call runs.
      first_busy_ = last_busy_ = latest.kind == SiteKind::kOut && (latest.flags & abi::kBrief) != 0 ? at : 0;
      charge_ = 0;
      work_note_ = 0;
      break;
    case Tag::kUntracedTarget:
      if (latest.kind != SiteKind::kIndirect) break;  // A signal handler came in between.
      resume(latest, latest_address, at);
      go_outside({}, latest_address, at);
      break;
    case Tag::kNote:
      if (runtime::is_work_note(word)) {
        work_note_ = word;
        charge_ = at;
      }
      if (runtime::note_of(word) != runtime::Note::kResumed) break;
      forget_stack();
      some_functions_off_ = (runtime::payload_of(word) & runtime::kSomeFunctionsOff) != 0;
      break;
    default:
      break;
  }
}

void CallTimer::event(const WatchedSite& site, uint32_t address, Position at) {
  if (site.kind == SiteKind{}) return;
  if (site.kind == SiteKind::kEnter) return enter(site, address, at);
  resume(site, address, at);
  const bool on_top = !frames_.empty() && frames_.back().address == address;
  if (site.kind == SiteKind::kExit) {
    if (on_top) leave_chain(at);
  } else if (site.kind == SiteKind::kTail) {
    if (on_top) frames_.back().leaving = frames_.back().awaits_callee = true;
  } else if (site.kind == SiteKind::kCharge) {
    charge_ = at;
  } else if (site.kind == SiteKind::kOut && (site.flags & abi::kBrief) == 0) {
    go_outside(site, address, at);
  } else if (site.kind == SiteKind::kOut) {
    if (first_busy_ == 0) first_busy_ = at;
    last_busy_ = at;
    // What follows a brief tail call may be a long wait in an untraced caller.
    if (on_top && (site.flags & abi::kBriefTail) != 0)
      leave_chain(frames_.back().called_by_untraced ? at : at + 1);
  }
}

void CallTimer::push(WatchId function, uint32_t address, Position at) {
  Frame& frame = frames_.emplace_back();
  frame.address = address;
  frame.function = function;
  frame.enter = at;
  frame.waited_before = waited_ticks_;
  window_has_calls_ |= function != 0;
  ++open_count(function);
}

void CallTimer::pop() {
  --open_count(frames_.back().function);
  frames_.pop_back();
}

// A call inside another of the same function is part of that one, unless untraced code lies between.
bool CallTimer::is_open(WatchId function) {
  if (open_count(function) == 0) return false;
  for (const Frame& frame : frames_ | std::views::reverse) {
    if (frame.function == function) return true;
    if (frame.called_by_untraced && !frame.chained && !some_functions_off_) break;
  }
  return false;
}

// How many frames are left when a function is entered at or above the innermost, which is untraced.
size_t CallTimer::frames_around(uint32_t entered) const {
  size_t kept = frames_.size();
  bool unwound = frames_.back().no_return;
  for (; kept != 0 && depth_below(frames_[kept - 1].address, entered) <= 0; --kept) {
    const Frame& frame = frames_[kept - 1];
    const bool stands_for_callee = kept != frames_.size() && frames_[kept].chained;
    unwound |= !frame.untraced && !frame.leaving && !stands_for_callee;
  }
  // An unwinding that has not landed in traced code has ended in untraced code.
  while (unwound && kept != 0 && !frames_[kept - 1].untraced) --kept;
  return kept;
}

void CallTimer::enter(const WatchedSite& site, uint32_t address, Position at) {
  if (site.function != 0 && !parked_.empty()) parked_.erase(address);
  // The callee was traced after all, behind a PLT entry that had yet to be bound.
  if (!frames_.empty() && frames_.back().untraced && frames_.back().callee_name == site.name) {
    pop();
    if (!frames_.empty()) frames_.back().awaits_callee = frames_.back().leaving;
  }
  const int32_t depth = frames_.empty() ? 1 : depth_below(frames_.back().address, address);
  if (!frames_.empty() && frames_.back().awaits_callee && depth > -kTailCalleeAbove &&
      depth < kTailCalleeBelow) {
    Frame& caller = frames_.back();
    caller.leaving = caller.awaits_callee = false;
    caller.address = address;  // It stands for its callee from now on.
    if (site.function == 0 || is_open(site.function)) return;
    const bool called_by_untraced = caller.called_by_untraced;
    push(site.function, address, at);
    frames_.back().chained = true;
    frames_.back().called_by_untraced = called_by_untraced;
    return;
  }
  bool on_other_stack = false;
  if (depth <= 0) {
    // Only untraced code ends calls without an event. Otherwise this is a signal handler or a new fiber.
    const Frame& top = frames_.back();
    on_other_stack =
        !top.untraced || (!top.leaving && !top.no_return && depth_below(frames_[0].address, address) < 0);
    if (!on_other_stack) unwind_to(frames_around(address), at, false, true);
  }
  const bool called_by_untraced =
      on_other_stack || (frames_.empty() ? !bottom_is_traced_ : frames_.back().untraced);
  const bool watched = site.function != 0 && (called_by_untraced || !is_open(site.function));
  if (!watched && !called_by_untraced) return;
  push(watched ? site.function : 0, address, at);
  frames_.back().called_by_untraced = called_by_untraced || some_functions_off_;
}

void CallTimer::go_outside(const WatchedSite& site, uint32_t address, Position at) {
  bool leaving = false;
  if (!frames_.empty() && frames_.back().address == address) {
    frames_.back().awaits_callee = false;
    leaving = frames_.back().leaving;
  }
  push(site.callee, address, at);
  Frame& frame = frames_.back();
  frame.untraced = true;
  frame.leaving = leaving;
  frame.no_return = (site.flags & abi::kNoReturn) != 0;
  frame.callee_name = site.name;
}

// Leaves the frames inside that of an event's own function, and brings that back if it was parked.
void CallTimer::resume(const WatchedSite& site, uint32_t address, Position at) {
  size_t kept = frames_.size();
  for (; kept != 0; --kept) {
    const int32_t depth = depth_below(frames_[kept - 1].address, address);
    if (depth > 0 || (depth == 0 && !frames_[kept - 1].untraced)) break;
    while (frames_[kept - 1].chained) --kept;
  }
  const bool landed = site.kind == SiteKind::kLanded;
  if (kept != 0 && frames_[kept - 1].untraced) {
    unwind_to(0, 0, false, true);  // Untraced code has no such callback, so this is another stack.
  } else if (kept != frames_.size()) {
    unwind_to(kept, at, landed, !landed || (site.flags & abi::kLandingPad) == 0);
  }
  bottom_is_traced_ |= frames_.empty();
  if (site.function == 0 || parked_.empty()) return;
  if (const auto parked = parked_.find(address);
      parked != parked_.end() && parked->second.function == site.function) {
    if (!frames_.empty() && frames_.back().address == address) return;
    frames_.push_back(std::move(parked->second));
    ++open_count(site.function);
    parked_.erase(parked);
  }
}

void CallTimer::leave(Position exit, bool may_go_on) {
  Frame& frame = frames_.back();
  if (frame.function != 0) {
    const bool resumable = may_go_on && !frame.untraced && !frame.leaving;
    ended_.push_back({std::move(frame), exit, resumable});
    window_has_calls_ = true;
  }
  pop();
}

void CallTimer::leave_chain(Position exit) {
  for (bool chained = true; chained;) {
    chained = frames_.back().chained;
    leave(exit, false);
  }
}

// If the frames returned to untraced code, that may have run for any time before the event at `at`.
void CallTimer::unwind_to(size_t kept, Position at, bool landed, bool may_go_on) {
  size_t first_unsure = kept;
  while (first_unsure != frames_.size() && (landed || !frames_[first_unsure].called_by_untraced))
    ++first_unsure;
  while (frames_.size() != kept) leave(frames_.size() > first_unsure ? 0 : at, may_go_on);
}

// The last event of a window happened at its stamp. So did, within a microsecond or so, those after the place
// where its time went, and those before that place happened at the stamp before.
void CallTimer::end_window(uint64_t ticks, Position at) {
  if (charge_ != 0) {
    const double window_ns = static_cast<double>(back_from(ticks, stamp_ticks_)) * listener_->ns_per_tick();
    if (first_busy_ == 0 || !is_beyond_work(work_note_, static_cast<int64_t>(window_ns)))
      first_busy_ = last_busy_ = charge_ - 1;
  }
  const Position last_busy = last_busy_ != 0 ? last_busy_ : back_from(at, 2);
  const auto date_begin = [&](Frame& frame) {
    if (std::exchange(frame.begin_is_final, true)) return;
    // An untraced caller leaves no stamp after its own time.
    const bool early = frame.enter <= first_busy_ && !frame.called_by_untraced;
    frame.begin_ticks = std::min(frame.begin_ticks, early ? stamp_ticks_ : ticks);
  };
  for (auto frame = frames_.rbegin(); frame != frames_.rend() && !frame->begin_is_final; ++frame)
    date_begin(*frame);
  for (Ended& ended : ended_) {
    date_begin(ended.frame);
    // It ends with a brief tail call, which has yet to run.
    if (ended.exit == at) {
      ++ended.exit;
      continue;
    }
    report(ended.frame, ended.exit > last_busy ? ticks : stamp_ticks_, true,
           ended.exit == 0 ? back_from(ticks, stamp_ticks_) : 0);
    if (ended.may_go_on) park(std::move(ended.frame));
  }
  std::erase_if(ended_, [at](const Ended& ended) { return ended.exit <= at; });
  window_has_calls_ = !ended_.empty();
}

void CallTimer::park(Frame frame) {
  if (frame.enter_piece == nullptr) frame.enter_piece = piece_;
  if (parked_.size() >= kMostParkedWithPiece) frame.enter_piece = nullptr;
  if (parked_.size() == kMostParked) {
    std::vector<Position> enters;
    for (const auto& [address, parked] : parked_) enters.push_back(parked.enter);
    std::ranges::nth_element(enters, enters.begin() + kMostParked / 2);
    absl::erase_if(parked_, [&](const auto& entry) { return entry.second.enter < enters[kMostParked / 2]; });
  }
  frame.chained = false;
  const uint32_t address = frame.address;
  parked_[address] = std::move(frame);
}

void CallTimer::report(Frame& frame, uint64_t end_ticks, bool ended, uint64_t unseen_ticks) {
  const uint64_t begin_ticks = std::min(frame.begin_ticks, end_ticks);
  const uint64_t ticks =
      std::max(frame.reported_ticks, back_from(end_ticks - begin_ticks, waited_ticks_ - frame.waited_before));
  const bool first_end = ended && !std::exchange(frame.has_ended, true);
  listener_->timed({frame.function, frame.enter, frame.enter_piece != nullptr ? frame.enter_piece : piece_,
                    begin_ticks, end_ticks, ticks, std::exchange(frame.reported_ticks, ticks), first_end,
                    unseen_ticks});
}

void CallTimer::idle_until(uint64_t ticks, uint64_t seen_ticks, Listener& listener) {
  listener_ = &listener;
  for (Ended& ended : ended_) report(ended.frame, stamp_ticks_, false);
  // Without an event, an unwinding or a tail call may have ended frames and returned to untraced code.
  size_t sure = frames_.size();
  if (sure != 0 && frames_.back().no_return) {
    sure = 0;
  } else if (sure != 0 && frames_.back().untraced && frames_.back().leaving &&
             frames_[sure - 2].called_by_untraced) {
    for (sure -= 2; frames_[sure].chained;) --sure;
  }
  for (size_t index = 0; index < frames_.size(); ++index) {
    Frame& frame = frames_[index];
    if (frame.function == 0) continue;
    frame.begin_ticks = std::min(frame.begin_ticks, seen_ticks);
    report(frame, index < sure ? std::max(ticks, stamp_ticks_) : stamp_ticks_, false);
  }
}

void CallTimer::finish(uint64_t ticks, Listener& listener) {
  idle_until(ticks, UINT64_MAX, listener);
  forget_stack();
}

// Nothing is known to go on past the last stamp.
void CallTimer::forget_stack() {
  unwind_to(0, 0, false, false);
  end_window(stamp_ticks_, std::numeric_limits<Position>::max());
  parked_.clear();
  bottom_is_traced_ = false;
}

uint64_t CallTimer::earliest_begin() const {
  if (!parked_.empty()) return 0;
  uint64_t earliest = UINT64_MAX;
  const auto note = [&](const Frame& frame) {
    if (frame.function != 0)
      earliest = std::min(earliest, frame.begin_is_final ? frame.begin_ticks : stamp_ticks_);
  };
  std::ranges::for_each(frames_, note);
  return earliest;
}

}  // namespace calltape
