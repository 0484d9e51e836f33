#include "tools/record/slow/worst_calls.h"

#include <algorithm>
#include <ranges>

namespace calltape {
namespace {

// A few, so that the calls which were open on other threads show themselves as they return.
constexpr uint64_t kWordsAfterCall = 64;
// Of a call that is too long to keep whole. They hold its arguments.
constexpr uint64_t kFirstWords = 1024;

// The most words that each can have, when those that need less leave the rest to the others.
uint64_t fair_share(std::vector<uint64_t> needs, uint64_t words) {
  std::ranges::sort(needs);
  for (size_t index = 0; index < needs.size(); words -= needs[index++]) {
    if (const uint64_t share = words / (needs.size() - index); needs[index] > share) return share;
  }
  return UINT64_MAX;
}

}  // namespace

void WorstCalls::add(const ThreadPointer& thread, const TimedCall& call, const std::string& function,
                     bool was_over) {
  if (was_over && call.ticks == call.ticks_before) return;
  over_limit_ += was_over ? 0 : 1;
  if (calls_.size() == most_calls_ && call.ticks <= calls_.begin()->first.ticks) return;
  auto earlier = calls_.extract({call.ticks_before, thread.get(), call.enter});
  Kept& kept = calls_[{call.ticks, thread.get(), call.enter}];
  if (earlier) {
    kept = std::move(earlier.mapped());
  } else {
    kept.thread = thread;
    kept.function = function;
    kept.enter = call.enter;
    kept.enter_piece = call.enter_piece;
  }
  kept.begin_ticks = call.begin_ticks;
  kept.end_ticks = call.end_ticks;
  kept.captured = all_captured_ = false;
  kept.events.clear();
  has_news_ |= call.ticks - kept.saved_ticks > kept.saved_ticks / 4;
  if (calls_.size() > most_calls_) calls_.erase(calls_.begin());
}

void WorstCalls::cut_events(const History& history, const Kept& call, Selection& selection) const {
  struct Stretch {
    ThreadPointer thread;
    Position from;
    Position to;
  };
  std::vector<Stretch> stretches;
  std::vector<uint64_t> needs;
  for (ThreadPointer& thread : history.threads(call.thread->process->id)) {
    const ThreadHistory& words = thread->history;
    if (thread->ended && words.latest_ticks() < call.begin_ticks) continue;
    const Position last = words.position_after(call.end_ticks);
    if (last == 0) continue;  // It began later.
    const Position first = thread == call.thread ? call.enter : words.position_after(call.begin_ticks);
    const Position from = std::max(back_from(first, kWordsBeforeCall), words.begin());
    const Position to = std::min(last + kWordsAfterCall, words.end());
    needs.push_back(back_from(to, from));
    stretches.push_back({std::move(thread), from, to});
  }
  const uint64_t share = std::max(fair_share(needs, call_bytes_ / sizeof(runtime::Word)), kWordsBeforeCall);
  for (const auto& [thread, from, to] : stretches) {
    std::vector<Excerpt>& excerpts = selection[thread];
    thread->history.cut(std::max(from, back_from(to, share)), to, excerpts);
    if (!thread->ended && !excerpts.empty() && excerpts.back().to == thread->history.end())
      excerpts.back().idle_until = call.end_ticks;
  }

  // The start of the call itself stays in any case.
  const ThreadHistory& own = call.thread->history;
  const Position from = back_from(call.enter, kWordsBeforeCall);
  const Position to =
      std::min(call.enter + kFirstWords, own.position_after(call.end_ticks) + kWordsAfterCall);
  own.cut(from, to, selection[call.thread]);
  if (call.enter < own.begin() && call.enter_piece != nullptr)
    selection[call.thread].emplace_back(call.enter_piece, from, to);
}

void WorstCalls::capture(const History& history, uint64_t process, uint64_t ticks) {
  if (std::exchange(all_captured_, true)) return;
  for (Kept& call : calls_ | std::views::values) {
    if (!call.captured && call.end_ticks < ticks && (process == 0 || call.thread->process->id == process)) {
      cut_events(history, call, call.events);
      call.captured = has_news_ = true;
    }
    all_captured_ &= call.captured;
  }
}

void WorstCalls::capture_early(const History& history, const ThreadPointer& thread) {
  if (all_captured_) return;
  for (Kept& call : calls_ | std::views::values) {
    if (call.captured || call.events.contains(thread) || call.thread->process != thread->process ||
        call.end_ticks >= thread->history.latest_ticks()) {
      continue;
    }
    Selection events;
    cut_events(history, call, events);
    call.events[thread] = std::move(events[thread]);
  }
}

uint64_t WorstCalls::earliest_begin() const {
  uint64_t earliest = UINT64_MAX;
  if (all_captured_) return earliest;
  for (const Kept& call : calls_ | std::views::values) {
    if (!call.captured) earliest = std::min(earliest, call.begin_ticks);
  }
  return earliest;
}

void WorstCalls::mark_saved() {
  for (auto& [key, call] : calls_) call.saved_ticks = key.ticks;
  has_news_ = false;
}

void WorstCalls::select(const History& history, Selection& selection,
                        std::vector<proto::Packet>& packets) const {
  for (const Kept& call : calls_ | std::views::values | std::views::reverse) {
    if (!call.captured) cut_events(history, call, selection);
    for (const auto& [thread, excerpts] : call.events)
      std::ranges::copy(excerpts, back_inserter(selection[thread]));
    proto::SlowCall& packet = *packets.emplace_back().mutable_slow_call();
    packet.set_process(call.thread->process->id);
    packet.set_thread(call.thread->history.header().thread);
    packet.set_rule(rule_.text);
    packet.set_function(call.function);
    packet.set_begin_ticks(call.begin_ticks);
    packet.set_end_ticks(call.end_ticks);
    packet.set_over_limit(over_limit_);
  }
}

}  // namespace calltape
