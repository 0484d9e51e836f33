#include "tools/filter/filter.h"

#include <algorithm>
#include <ranges>

namespace calltape {

Filter::Filter(const Catalog& catalog, Selection& selection, CallSink& next)
    : selection_(selection), options_(selection.options()), next_(next), threads_(catalog) {}

[[gnu::always_inline]] inline Filter::Frame Filter::frame_for(const ThreadState& thread, const Frame& outer,
                                                              const Call& call) {
  selection_.note_called(call.function);
  const bool hidden = selection_.is_hidden(call.function);
  Frame frame{.nearest_unhidden = hidden ? outer.nearest_unhidden : call.function,
              .under_root = outer.under_root || selection_.is_root(call.function),
              .under_values = outer.under_values || selection_.has_wanted_values(call),
              .begin_ns = call.begin_ns};
  frame.candidate = frame.is_picked() && !hidden && thread.candidates.size() < options_.depth &&
                    call.opened_ns <= options_.range.to_ns;
  return frame;
}

void Filter::open(const Call& call) {
  if (!selection_.has_thread(call.thread)) return;
  ThreadState& thread = threads_.select(call.thread);
  const Frame outer = thread.frames.empty() ? Frame() : thread.frames.back();
  if (thread.frames.emplace_back(frame_for(thread, outer, call)).candidate)
    add_candidate(thread, call, outer.nearest_unhidden);
}

// All of it is known at once, so it need not become a candidate.
void Filter::leaf(const Call& call) {
  if (!selection_.has_thread(call.thread)) return;
  ThreadState& thread = threads_.select(call.thread);
  const Frame outer = thread.frames.empty() ? Frame() : thread.frames.back();
  const TimeRange& range = options_.range;
  if (!frame_for(thread, outer, call).candidate || call.self_ns < options_.min_time_ns ||
      call.end_ns < range.from_ns)
    return;
  if (call.begin_ns < range.from_ns || call.end_ns > range.to_ns) [[unlikely]] {
    CallSink::leaf(call);
    return;
  }
  announce(thread, thread.candidates.size());
  selection_.note_shown();
  if (thread.announced != 0) thread.candidates.back().shown_callees_ns += call.self_ns;
  const bool caller_hidden = call.caller != kNone && selection_.is_hidden(call.caller);
  if (!caller_hidden && call.depth == thread.announced) {
    next_.leaf(call);
    return;
  }
  Call shown = call;
  shown.depth = thread.announced;
  if (caller_hidden) shown.caller = outer.nearest_unhidden;
  next_.leaf(shown);
}

inline void Filter::add_candidate(ThreadState& thread, const Call& call, FunctionId nearest_unhidden) {
  Call& shown = thread.candidates.emplace_back(call).call;
  shown.depth = static_cast<uint32_t>(thread.candidates.size() - 1);
  if (call.caller != kNone && selection_.is_hidden(call.caller)) shown.caller = nearest_unhidden;
  if (call.start == Call::Start::kResumed) {
    if (const auto earlier = suspended_.find(call.serial); earlier != suspended_.end()) {
      shown.start = earlier->second.start;
    }
  }
  if (const int64_t from_ns = options_.range.from_ns; call.begin_ns < from_ns) {
    if (call.opened_ns < from_ns) shown.start = Call::Start::kBeforeTape;
    shown.begin_ns = from_ns;
    shown.opened_ns = std::max(call.opened_ns, from_ns);
  }
}

void Filter::close(const Call& call) {
  if (!selection_.has_thread(call.thread)) return;
  ThreadState& thread = threads_.select(call.thread);
  const bool candidate = thread.frames.back().candidate;
  if (!thread.samples.empty()) [[unlikely]]
    settle_samples(thread, call);
  thread.frames.pop_back();
  if (candidate) close_candidate(thread, call);
  // A call whose last stretch was not shown has ended, for the next sink, with the last one that was.
  if (call.start == Call::Start::kResumed && call.is_over()) abandon(call);
}

inline void Filter::close_candidate(ThreadState& thread, const Call& call) {
  Candidate& candidate = thread.candidates.back();
  Call& shown = candidate.call;
  const bool in_range = call.end_ns >= options_.range.from_ns;
  const bool long_enough = call.end_ns - call.begin_ns >= options_.min_time_ns;
  if (thread.announced < thread.candidates.size() && !(in_range && long_enough)) {
    if (!call.is_over() && shown.is_new()) suspended_[call.serial].start = shown.start;
    drop_candidate(thread, call.thread);
    return;
  }
  announce(thread, thread.candidates.size());
  shown.end = call.end_ns > options_.range.to_ns ? Call::End::kUnfinished : call.end;
  shown.estimated = call.estimated;
  shown.end_ns = std::min(call.end_ns, options_.range.to_ns);
  const int64_t length_ns = shown.end_ns - shown.opened_ns;
  shown.self_ns = length_ns - candidate.shown_callees_ns;
  shown.values = call.values;
  next_.close(shown);
  shown.values = nullptr;
  if (!shown.is_over()) {
    suspended_[call.serial] = {.last_shown = shown};
  } else if (call.start == Call::Start::kResumed) {
    suspended_.erase(call.serial);
  }
  thread.candidates.pop_back();
  --thread.announced;
  if (!thread.candidates.empty()) thread.candidates.back().shown_callees_ns += length_ns;
}

inline void Filter::drop_candidate(ThreadState& thread, ThreadId id) {
  thread.candidates.pop_back();
  if (thread.notes.empty()) return;
  if (thread.candidates.empty() && options_.picks_calls()) thread.notes.clear();
  for (HeldNote& note : thread.notes | std::views::reverse) {
    if (note.candidates <= thread.candidates.size()) break;
    note.candidates = thread.candidates.size();
  }
  pass_notes(thread, id);
}

inline void Filter::announce(ThreadState& thread, size_t count) {
  while (thread.announced < count) {
    const Call& call = thread.candidates[thread.announced++].call;
    selection_.note_shown();
    next_.open(call);
    if (!thread.notes.empty()) pass_notes(thread, call.thread);
  }
}

void Filter::sample(const CpuSample& sample) {
  if (!selection_.has_thread(sample.thread)) return;
  for (const CpuSample::Frame& frame : sample.frames) selection_.note_sampled(frame.function);
  if (!options_.range.contains(sample.time_ns)) return;
  ThreadState& thread = threads_.select(sample.thread);
  CpuSample shown{sample.thread, sample.time_ns, sample.cpu_ns, sample.in_hooks, {}};
  bool under_root = false;
  bool under_values = options_.value_tests.empty();
  for (const CpuSample::Frame& frame : sample.frames) {
    under_root |= selection_.is_root(frame.function);
    under_values |= frame.depth != kNone && thread.frames[frame.depth].under_values;
    if (under_root && under_values && !selection_.is_hidden_in_samples(frame.function) &&
        shown.frames.size() < options_.depth) {
      shown.frames.push_back(frame);
    }
  }
  pass_or_hold(thread, std::move(shown));
}

void Filter::pass_or_hold(ThreadState& thread, CpuSample sample) {
  if (sample.frames.empty()) return;
  const auto call = std::find_if(sample.frames.rbegin(), sample.frames.rend(),
                                 [](const CpuSample::Frame& frame) { return frame.depth != kNone; });
  if (options_.min_time_ns == 0 ||
      (call != sample.frames.rend() &&
       sample.time_ns - thread.frames[call->depth].begin_ns >= options_.min_time_ns)) {
    selection_.note_shown();
    next_.sample(sample);
  } else if (call != sample.frames.rend()) {
    const uint32_t depth = call->depth;
    thread.samples.emplace(depth, std::move(sample));
  }
}

void Filter::settle_samples(ThreadState& thread, const Call& call) {
  while (auto held = thread.samples.extract(call.depth)) {
    CpuSample& sample = held.mapped();
    if (call.end_ns - call.begin_ns >= options_.min_time_ns) {
      next_.sample(sample);
    } else {
      sample.frames.erase(std::ranges::find(sample.frames, call.depth, &CpuSample::Frame::depth),
                          sample.frames.end());
      pass_or_hold(thread, std::move(sample));
    }
  }
}

void Filter::add_note(ThreadId id, int64_t time_ns, std::string_view text, std::optional<double> value) {
  if (!selection_.has_thread(id) || !options_.range.contains(time_ns)) return;
  ThreadState& thread = threads_.select(id);
  if (options_.picks_calls() && (thread.frames.empty() || !thread.frames.back().is_picked())) return;
  thread.notes.push_back({thread.candidates.size(), time_ns, std::string(text), value});
  size_t long_enough = thread.announced;
  while (long_enough < thread.candidates.size() &&
         time_ns - thread.candidates[long_enough].call.begin_ns >= options_.min_time_ns) {
    ++long_enough;
  }
  announce(thread, long_enough);
  pass_notes(thread, id);
}

void Filter::pass_notes(ThreadState& thread, ThreadId id) {
  auto note = thread.notes.begin();
  for (; note != thread.notes.end() && note->candidates <= thread.announced; ++note) {
    if (note->value) {
      next_.counter(id, note->time_ns, note->text, *note->value);
    } else {
      next_.mark(id, note->time_ns, note->text);
    }
  }
  thread.notes.erase(thread.notes.begin(), note);
}

void Filter::mark(ThreadId thread, int64_t time_ns, std::string_view text) {
  add_note(thread, time_ns, text, std::nullopt);
}

void Filter::counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) {
  add_note(thread, time_ns, name, value);
}

void Filter::abandon(const Call& call) {
  const auto entry = suspended_.extract(call.serial);
  if (!entry) return;
  if (const std::optional<Call>& last_shown = entry.mapped().last_shown) next_.abandon(*last_shown);
}

// A delay matters to the shown calls that it lengthens. Those are at least as long as it is. Returns false if
// there are none.
bool Filter::announce_for_delay(ThreadId id, int64_t time_ns, int64_t duration_ns) {
  ThreadState& thread = threads_.select(id);
  if (thread.candidates.empty() || !options_.range.contains(time_ns) || duration_ns < options_.min_time_ns)
    return false;
  announce(thread, thread.candidates.size());
  return true;
}

void Filter::waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) {
  if (announce_for_delay(thread, time_ns, duration_ns)) next_.waited(thread, time_ns, duration_ns);
}

void Filter::runtime_worked(ThreadId thread, int64_t time_ns, int64_t duration_ns) {
  if (announce_for_delay(thread, time_ns, duration_ns)) next_.runtime_worked(thread, time_ns, duration_ns);
}

void Filter::gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) {
  if (selection_.has_thread(thread) && options_.range.contains(time_ns))
    next_.gap(thread, time_ns, lost_events);
}

void Filter::paused(ThreadId thread, int64_t from_ns, int64_t to_ns) {
  const TimeRange& range = options_.range;
  if (selection_.has_thread(thread) && from_ns <= range.to_ns && to_ns >= range.from_ns)
    next_.paused(thread, std::max(from_ns, range.from_ns), std::min(to_ns, range.to_ns));
}

void Filter::thread_ended(ThreadId thread) {
  if (!selection_.has_thread(thread)) return;
  threads_.forget(thread);
  next_.thread_ended(thread);
}

}  // namespace calltape
