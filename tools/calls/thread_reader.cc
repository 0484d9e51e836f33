#include "tools/calls/thread_reader.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "runtime/core/layout.h"
#include "tools/calls/charged_work.h"

namespace calltape {
namespace {

using abi::SiteKind;
using runtime::Note;
using runtime::Tag;
using runtime::tag_of;
using runtime::Word;

constexpr unsigned kStepShift = Stepper::kShift;
constexpr int64_t kFirstUsualStep = 4 << kStepShift;
// Only a window with this many words says much about the usual step.
constexpr int64_t kTellingWindow = 16;
// A window has a stall if it takes this many times as long as usual, and this much more.
constexpr int64_t kStallFactor = 4;
constexpr int64_t kShortestStallNs = 500;
// Loops earlier in a window than the one that is charged may have taken about this long.
constexpr int64_t kBudgetNs = CALLTAPE_BUDGET / 8;
// Keeps one odd window from making all later ones look quick.
constexpr int64_t kLongestUsualStep = 100 << kStepShift;

// Whether a word takes a place in time. Values and their bytes share that of an event.
bool is_step(Word word) {
  if (tag_of(word) != Tag::kNote) return tag_of(word) != Tag::kValue;
  return runtime::note_of(word) == Note::kMark || runtime::note_of(word) == Note::kCounter ||
         runtime::note_of(word) == Note::kWork;
}

}  // namespace

ThreadReader::ThreadReader(Sources sources, StackContext& context, ProcessStacks& process, ThreadId id,
                           Thread& facts, ReadingFaults& faults)
    : sources_(std::move(sources)),
      context_(context),
      stack_(context, process, id),
      values_(stack_),
      bridge_(std::move(sources_.slow_calls), context, stack_),
      id_(id),
      facts_(facts),
      faults_(faults),
      next_sample_ns_(sources_.samples != nullptr ? sources_.samples->next_ns() : INT64_MAX),
      usual_step_(kFirstUsualStep) {}

std::optional<int64_t> ThreadReader::read_until(int64_t limit_ns) {
  if (window_end_ == nullptr && !find_window()) return std::nullopt;
  while (window_end_ns_ <= limit_ns) {
    read_window();
    if (!find_window()) return std::nullopt;
  }
  stack_.pause_at(now_ns_);
  return window_end_ns_;
}

// Returns false at the thread's end.
bool ThreadReader::find_window() {
  // Joining blocks early keeps a window whole, and lets every event see some of its future.
  while (block_end_ - cursor_ <= static_cast<ptrdiff_t>(EventBlock::kHeadroom) && has_next_block() &&
         (cursor_ == block_end_ || next_block_->sequence == next_sequence_)) {
    begin_block(*std::exchange(next_block_, std::nullopt));
  }
  if (cursor_ == block_end_) return false;
  window_end_ = !window_ends_.empty() ? window_ends_.back() : block_end_;
  const bool stamped = window_end_ != block_end_ && tag_of(*window_end_) != Tag::kNote;
  window_end_ns_ = std::max(now_ns_, stamped ? sources_.scale.ns(runtime::ticks_of(*window_end_)) : 0);
  return true;
}

bool ThreadReader::has_next_block() {
  while (!next_block_ && sources_.feed.has_more()) {
    EventBlock block = sources_.feed.next();
    if (!block.intact) ++faults_.corrupt_packets;
    if (block.intact && block.sequence >= next_sequence_) next_block_ = std::move(block);
  }
  return next_block_.has_value();
}

void ThreadReader::begin_block(EventBlock block) {
  const bool follows = block.sequence == next_sequence_;
  if (!follows) {
    bridge_.begin_gap(now_ns_, sources_.scale.ns(block.ticks));
    end_segment();
  }
  if (!follows || next_sequence_ == 0)
    now_ns_ = last_stamp_ns_ = std::max(now_ns_, sources_.scale.ns(block.ticks));
  if (!follows) {
    // The gap may have held any switch.
    paused_from_ns_.reset();
    stack_.begin_segment(stack_.are_some_off() || sources_.ever_some_off, now_ns_);
    faults_.dropped_events[sources_.keeping] += block.lost_before;
    facts_.lost_events += block.lost_before;
    context_.sink.gap(id_, now_ns_, block.lost_before);
  }
  has_values_ |= block.survey.has_values;
  next_sequence_ = block.sequence + block.chunks;
  context_.lookahead.earn(block.words.size());
  for (Word*& stamp : window_ends_) stamp = block.words.data() - (block_end_ - stamp);
  std::vector<Word*> new_ends;
  new_ends.reserve(block.survey.window_ends.size() + window_ends_.size());
  for (const uint32_t index : block.survey.window_ends | std::views::reverse)
    new_ends.push_back(&block.words[index]);
  new_ends.insert(new_ends.end(), window_ends_.begin(), window_ends_.end());
  window_ends_ = std::move(new_ends);
  cursor_ = std::copy_backward(cursor_, block_end_, block.words.data());
  block_end_ = block.words.data() + block.words.size();
  sources_.feed.give_back(std::exchange(block_, std::move(block)));
}

void ThreadReader::end_segment() {
  stack_.cut(now_ns_);
  values_.forget_all();
  stamped_word_.reset();
  if (segment_++ == wanted_segment_)
    wanted_frames_.assign(stack_.earlier_frames().rbegin(), stack_.earlier_frames().rend());
  segment_is_new_ = true;
}

std::vector<Frame> ThreadReader::earlier_frames(uint64_t segment) {
  wanted_segment_ = segment;
  wanted_frames_.clear();
  // No call lies around main.
  const auto may_find_more = [this] {
    const std::span<const Frame> found = stack_.earlier_frames();
    return stack_.may_find_earlier_frames() &&
           (found.empty() || !context_.sites.is_main(found.back().call.function));
  };
  while (find_window() && (segment_ < segment || (segment_ == segment && may_find_more()))) read_window();
  if (segment_ == segment) return {stack_.earlier_frames().rbegin(), stack_.earlier_frames().rend()};
  return std::move(wanted_frames_);
}

// Before the windows of a segment, until one has an event.
void ThreadReader::begin_events(Words events) {
  const int64_t steps = steps_in(events);
  const bool stamped = window_end_ != block_end_ && tag_of(*window_end_) != Tag::kNote;
  if (paused_from_ns_ && (stamped || steps != 0)) {
    now_ns_ = std::max(now_ns_, window_end_ns_ - (steps * usual_step_ >> kStepShift));
    // A thread that began after a switch has missed nothing.
    if (facts_.events != 0) {
      faults_.paused = true;
      context_.sink.paused(id_, *paused_from_ns_, now_ns_);
    }
    paused_from_ns_.reset();
    stack_.begin_segment(stack_.are_some_off(), std::min(now_ns_, sources_.switched_ns.value_or(now_ns_)));
  }
  if (steps == 0) return;
  segment_is_new_ = false;
  std::vector<Frame> inherited = std::move(sources_.inherited);
  if (segment_ != 0) inherited = sources_.scout ? sources_.scout(segment_) : std::vector<Frame>();
  stack_.inherit(bridge_.end_gap(inherited, now_ns_), {now_ns_, 0});
  stack_.pause_at(now_ns_);
}

void ThreadReader::read_window() {
  const Words events(cursor_, window_end_);
  if (segment_is_new_) [[unlikely]]
    begin_events(events);
  if (window_end_ == block_end_) {
    read_unstamped(events);
    cursor_ = block_end_;
    return;
  }
  const Word stamp = *window_end_;
  cursor_ = window_end_ + 1;
  window_ends_.pop_back();
  if (tag_of(stamp) == Tag::kNote) [[unlikely]] {
    read_unstamped(events);
    read_resumed(stamp);
    return;
  }
  if (next_sample_ns_ <= window_end_ns_) [[unlikely]] {
    read_sampled_events(events);
  } else if (!events.empty()) {
    place_events(events, window_end_ns_);
  }
  if (tag_of(stamp) == Tag::kStamp) {
    ++facts_.stamps;
  } else if (tag_of(stamp) == Tag::kWaited) {
    facts_.waited_ns += window_end_ns_ - now_ns_;
    context_.sink.waited(id_, window_end_ns_, window_end_ns_ - now_ns_);
    stack_.pause_at(window_end_ns_);
  } else if (context_.sink.takes_runtime_work()) {
    context_.sink.runtime_worked(id_, window_end_ns_, window_end_ns_ - now_ns_);
  }
  now_ns_ = last_stamp_ns_ = window_end_ns_;
  if (!sources_.forks.empty()) [[unlikely]]
    note_forks(runtime::ticks_of(stamp));
}

void ThreadReader::read_sampled_events(Words events) {
  SamplePlacer& samples = *sources_.samples;
  if (segment_ != 0) samples.drop_before(segment_is_new_ ? window_end_ns_ : now_ns_);
  const SiteInfo* last = events.empty() ? nullptr : sources_.site_map.of_event(events.back());
  std::optional<StoredSample::Frame> charged;
  if (last != nullptr && last->kind == SiteKind::kCharge)
    charged = {last->function, runtime::frame_of(events.back())};
  samples.begin_window(now_ns_, window_end_ns_, charged, stack_.are_some_off());
  has_samples_ = true;
  if (!events.empty()) place_events(events, window_end_ns_);
  has_samples_ = false;
  samples.end_window(stack_.frames());
  next_sample_ns_ = samples.next_ns();
}

// The last events before a pause, a gap or the thread's end. A loop or a wait among them would have a stamp.
void ThreadReader::read_unstamped(Words events) {
  read_events(events, usual_step_, kStallFactor * steps_in(events) * usual_step_ >> kStepShift);
}

void ThreadReader::read_resumed(Word note) {
  end_segment();
  if (!paused_from_ns_) paused_from_ns_ = now_ns_;
  const bool some_off = (runtime::payload_of(note) & runtime::kSomeFunctionsOff) != 0;
  faults_.some_functions_off |= some_off;
  stack_.begin_segment(some_off, 0);
}

// A signal handler's stamps can be later than an out stamp that follows them, so only a match counts. A slow
// counter gives several stamps the same ticks, and the fork's is then the last that went outside.
void ThreadReader::note_forks(uint64_t ticks) {
  std::vector<ForkPoint>& forks = sources_.forks;
  if (forks.back().ticks > ticks) return;
  const auto matching = std::ranges::equal_range(forks, ticks, std::greater(), &ForkPoint::ticks);
  for (const ForkPoint& fork : matching) {
    if (fork.stack->empty() || last_callee())
      fork.stack->assign(stack_.frames().begin(), stack_.frames().end());
  }
  if (!matching.empty()) forks.erase(matching.end(), forks.end());
}

int64_t ThreadReader::steps_in(Words words) const {
  return has_values_ ? std::ranges::count_if(words, is_step) : std::ssize(words);
}

// Events are spread evenly, unless the window says where its time went or takes too long for that.
void ThreadReader::place_events(Words events, int64_t end_ns) {
  const int64_t span = end_ns - now_ns_;
  const Words all_but_last = events.first(events.size() - 1);
  const int64_t count = steps_in(all_but_last) + 1;
  const int64_t usual_span = count * usual_step_ >> kStepShift;
  if (all_but_last.empty() || (span > usual_span && place_before_work(events, span, usual_span))) {
    // Nothing is left to estimate.
  } else if (span > kStallFactor * usual_span + kShortestStallNs) {
    const size_t stalled = shallowest_gap(events);
    read_events(events.first(stalled), usual_step_, span);
    now_ns_ = end_ns - ((steps_in(all_but_last.subspan(stalled)) + 1) * usual_step_ >> kStepShift);
    read_events(all_but_last.subspan(stalled), usual_step_, span);
    if (count >= kTellingWindow)
      usual_step_ = std::min(usual_step_ + usual_step_ / 16 + 1, kLongestUsualStep);
  } else {
    const int64_t step = (span << kStepShift) / count;
    read_events(all_but_last, step, span);
    if (count >= kTellingWindow) usual_step_ += (std::min(step, kLongestUsualStep) - usual_step_) / 8;
  }
  now_ns_ = end_ns;
  read_events(events.last(1), 0, 0);
  stamped_word_ = events.back();
}

// Gives a window's excess time to the loop or copy that ends it, by reading all other events at the usual
// pace. Returns false if there is none, or if a brief call is the likelier cause.
bool ThreadReader::place_before_work(Words events, int64_t span, int64_t usual_span) {
  const SiteInfo* last = sources_.site_map.of_event(events.back());
  // A new chunk puts a stamp between the note and its charge.
  const bool ends_with_note = runtime::is_work_note(events.back());
  if (!ends_with_note && (last == nullptr || last->kind != SiteKind::kCharge)) return false;
  const Words earlier = events.first(events.size() - 1);
  const bool beyond_work = is_beyond_work(ends_with_note ? events.back() : earlier.back(), span);
  const auto brief = std::ranges::find_if(earlier, [this](Word word) { return is_brief_call(word); });
  const bool starts_in_call = starts_in_brief_call();
  if (beyond_work && (starts_in_call || brief != earlier.end())) return false;
  // How many events surely came before the excess. Loops differ too much in speed for their work to show that
  // a brief call had no part in it.
  const size_t sure = beyond_work || starts_in_call ? 0 : brief - earlier.begin();
  read_events(earlier.first(sure), usual_step_, std::max(usual_span, std::min(span, kBudgetNs)));
  read_events(earlier.subspan(sure), usual_step_, span);
  return true;
}

bool ThreadReader::is_brief_call(Word word) const {
  const SiteInfo* site = sources_.site_map.of_event(word);
  return site != nullptr && site->callee.kind == CalleeKind::kBrief;
}

// The stamp of a brief call's event comes before the call runs.
bool ThreadReader::starts_in_brief_call() const { return stamped_word_ && is_brief_call(*stamped_word_); }

// A stall belongs to the deepest call that surely contains it or, if there are brief calls, all of those.
// Returns the index of the event that it came before.
size_t ThreadReader::shallowest_gap(Words events) const {
  const auto is_brief = [this](Word word) { return is_brief_call(word); };
  size_t first = 0;
  size_t last = events.size() - 1;
  if (const auto brief = std::ranges::find_if(events.first(last), is_brief);
      brief != events.first(last).end()) {
    if (!starts_in_brief_call()) first = brief - events.begin() + 1;
    while (!is_brief(events[last - 1])) --last;
  } else if (starts_in_brief_call()) {
    return 0;
  }
  size_t shallowest = first;
  int depth = 0;
  int least_depth = 0;
  for (size_t index = first; index < last; ++index) {
    const SiteInfo* site = sources_.site_map.of_event(events[index]);
    if (site == nullptr) continue;
    if (site->kind == SiteKind::kEnter) ++depth;
    if (site->ends_call()) --depth;
    // After a tail event its function is still open.
    if (depth < least_depth && site->kind == SiteKind::kExit) {
      least_depth = depth;
      shallowest = index + 1;
    }
  }
  return shallowest;
}

// The first step comes after the present time.
void ThreadReader::read_events(Words events, int64_t step, int64_t doubt_ns) {
  Stepper time(now_ns_, step, doubt_ns);
  facts_.events += events.size();
  const bool some_off = stack_.are_some_off();
  for (const Word *next = events.data(), *end = next + events.size(); next != end;) {
    if (has_samples_) [[unlikely]] {
      sources_.samples->before_event(stack_.frames(), next + 1 == window_end_);
    } else if (!some_off) {
      next = stack_.read_plain_calls(next, end, time);
      if (next == end) break;
      if (const size_t taken = stack_.read_announced_call({next, end}, sources_.site_map, time)) {
        next += taken;
        facts_.events -= taken - 2;  // A target is no event.
        continue;
      }
    }
    read_any_word(next, is_step(*next) ? time.next() : time.now());
    if (is_step(*next++) && some_off) stack_.pause_at(time.now().ns);
  }
  now_ns_ = time.now().ns;
}

void ThreadReader::read_any_word(const Word* word, Moment now) {
  const SiteMap& sites = sources_.site_map;
  if (const SiteInfo* site = sites.of_event(*word)) {
    const Future future{{word + 1, block_end_}, sites};
    if (values_.concerns(*site)) {
      values_.read_event(*site, runtime::frame_of(*word), now, future);
    } else {
      stack_.any_event(*site, runtime::frame_of(*word), now, future);
    }
    return;
  }
  --facts_.events;
  if (tag_of(*word) == Tag::kTracedTarget) {
    if (const SiteInfo* target = sites.of_target(*word)) stack_.traced_target(target->function, now);
  } else if (tag_of(*word) == Tag::kUntracedTarget) {
    stack_.untraced_target(context_.sites.untraced_target(facts_.process, runtime::target_of(*word)), now);
  } else if (tag_of(*word) == Tag::kValue) {
    const SiteInfo* site = sites.of_value(*word);
    if (site != nullptr && site->kind == SiteKind::kValue) values_.read_value(*site, runtime::data_of(*word));
  } else if (tag_of(*word) == Tag::kNote) {
    read_note(*word, now);
  } else if (runtime::is_event(*word)) {
    lose_event(now);
  }
}

void ThreadReader::read_note(Word word, Moment now) {
  const Note note = runtime::note_of(word);
  if (note == Note::kBytes) values_.add_bytes(runtime::payload_of(word));
  if (note != Note::kMark && note != Note::kCounter) return;
  const std::optional<std::string_view> bytes = values_.take_bytes(runtime::payload_of(word));
  double value = 0;
  if (!bytes || (note == Note::kCounter && bytes->size() < sizeof value)) {
    ++faults_.lost_notes;
    return;
  }
  stack_.before_note(now);
  if (note == Note::kMark) {
    ++facts_.marks;
    context_.sink.mark(id_, now.ns, *bytes);
  } else {
    ++facts_.counter_values;
    std::memcpy(&value, bytes->data(), sizeof value);
    context_.sink.counter(id_, now.ns, bytes->substr(sizeof value), value);
  }
}

// An unknown event may be any function's enter or exit, so no open call can be trusted to be the next one's
// caller.
void ThreadReader::lose_event(Moment now) {
  ++faults_.unknown_events;
  ++facts_.lost_events;
  values_.forget_all();
  if (stack_.frames().empty()) return;
  stack_.cut(now.ns);
  context_.sink.gap(id_, now.ns, 1);
}

std::optional<CalleeKind> ThreadReader::last_callee() const {
  const std::span<const Frame> frames = stack_.frames();
  return !frames.empty() && frames.back().is_outside() ? std::optional(frames.back().callee.kind)
                                                       : std::nullopt;
}

void ThreadReader::finish(int64_t end_ns) {
  bridge_.abandon();
  std::span<const Frame> frames = stack_.frames();
  if (sources_.switched_ns && last_stamp_ns_ <= *sources_.switched_ns) {  // It may have gone on unrecorded.
    const bool was_in_call = !std::ranges::all_of(frames, &Frame::leaving);
    stack_.cut(now_ns_);
    if (was_in_call) context_.sink.paused(id_, now_ns_, std::max({now_ns_, end_ns, *sources_.switched_ns}));
    return;
  }
  if (sources_.samples != nullptr && (segment_ == 0 || !segment_is_new_)) {
    if (segment_ != 0) sources_.samples->drop_before(last_stamp_ns_);
    sources_.samples->finish(frames, stack_.are_some_off());
  }
  // A function that made a tail call into untraced code may well have returned, and is off the real stack
  // anyway.
  if (last_callee() ? !ends_process(*last_callee()) : stack_.are_some_off()) {
    while (!frames.empty() && frames.back().leaving) frames = frames.first(frames.size() - 1);
  }
  for (const Frame& frame : frames) facts_.last_stack.push_back(frame.call.function);
  // Unless it waits for a back event, a silent callee may have unwound it.
  const Frame& top = stack_.top();
  if (stack_.are_some_off() && (top.leaving || !top.is_outside() || top.never_comes_back())) {
    stack_.cut(now_ns_);
  } else {
    stack_.close_all({now_ns_, 0}, end_ns);
  }
}

}  // namespace calltape
