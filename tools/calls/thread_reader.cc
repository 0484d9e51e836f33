#include "tools/calls/thread_reader.h"

#include <algorithm>
#include <ranges>

namespace calltape {
namespace {

using abi::SiteKind;
using runtime::Tag;
using runtime::tag_of;
using runtime::Word;

constexpr unsigned kStepShift = 8;
constexpr int64_t kFirstUsualStep = 4 << kStepShift;
// Only a window with this many words says much about the usual step.
constexpr size_t kTellingWindow = 16;
// A window has a stall if it takes this many times as long as usual, and this much more.
constexpr int64_t kStallFactor = 4;
constexpr int64_t kShortestStallNs = 500;
// Keeps one odd window from making all later ones look quick.
constexpr int64_t kLongestUsualStep = 100 << kStepShift;

}  // namespace

ThreadReader::ThreadReader(Sources sources, StackContext& context, ProcessStacks& process, ThreadId id,
                           Thread& facts, ReadingFaults& faults)
    : sources_(std::move(sources)),
      context_(context),
      stack_(context, process, id),
      id_(id),
      facts_(facts),
      faults_(faults),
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
  const bool stamped = window_end_ != block_end_;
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
    faults_.overwritten_events += block.lost_before;
    if (next_sequence_ != 0) stack_.close_all({now_ns_, 0}, now_ns_);
  }
  if (!follows || next_sequence_ == 0) now_ns_ = std::max(now_ns_, sources_.scale.ns(block.ticks));
  if (!follows) {
    facts_.lost_events += block.lost_before;
    context_.sink.gap(id_, now_ns_, block.lost_before);
  }
  stack_.inherit(std::exchange(sources_.inherited, {}), {now_ns_, 0});
  next_sequence_ = block.sequence + block.chunks;
  context_.lookahead.earn(block.words.size());
  for (Word*& stamp : window_ends_) stamp = block.words.data() - (block_end_ - stamp);
  std::vector<Word*> new_ends;
  new_ends.reserve(block.stamps.size() + window_ends_.size());
  for (const uint32_t index : block.stamps | std::views::reverse) new_ends.push_back(&block.words[index]);
  new_ends.insert(new_ends.end(), window_ends_.begin(), window_ends_.end());
  window_ends_ = std::move(new_ends);
  cursor_ = std::copy_backward(cursor_, block_end_, block.words.data());
  block_end_ = block.words.data() + block.words.size();
  block_ = std::move(block);
}

void ThreadReader::read_window() {
  const Words events(cursor_, window_end_);
  if (window_end_ ==
      block_end_) {  // The thread's last events. A loop or a wait among them would have a stamp.
    read_events(events, usual_step_,
                kStallFactor * static_cast<int64_t>(events.size()) * usual_step_ >> kStepShift);
    cursor_ = block_end_;
    return;
  }
  const Word stamp = *window_end_;
  cursor_ = window_end_ + 1;
  window_ends_.pop_back();
  if (!events.empty()) place_events(events, window_end_ns_);
  if (tag_of(stamp) == Tag::kStamp) {
    ++facts_.stamps;
  } else if (tag_of(stamp) == Tag::kWaited) {
    facts_.waited_ns += window_end_ns_ - now_ns_;
    context_.sink.waited(id_, window_end_ns_, window_end_ns_ - now_ns_);
  }
  now_ns_ = window_end_ns_;
  std::vector<ForkPoint>& forks = sources_.forks;
  // A signal handler's stamps can be later than an out stamp that follows them, so only a match counts.
  if (!forks.empty() && forks.back().ticks <= runtime::ticks_of(stamp)) [[unlikely]] {
    const auto matching =
        std::ranges::equal_range(forks, runtime::ticks_of(stamp), std::greater(), &ForkPoint::ticks);
    for (const ForkPoint& fork : matching) fork.stack->assign(stack_.frames().begin(), stack_.frames().end());
    if (!matching.empty()) forks.erase(matching.begin(), forks.end());
  }
}

// Events are spread evenly, unless the window says where its time went or takes too long for that.
void ThreadReader::place_events(Words events, int64_t end_ns) {
  const int64_t span = end_ns - now_ns_;
  const auto count = static_cast<int64_t>(events.size());
  const Words all_but_last = events.first(events.size() - 1);
  const int64_t usual_span = count * usual_step_ >> kStepShift;
  const SiteInfo* last = sources_.site_map.of_event(events.back());
  if (all_but_last.empty()) {
    // Nothing is left to estimate.
  } else if (span > usual_span && last != nullptr && last->kind == SiteKind::kCharge) {
    read_events(all_but_last, usual_step_, usual_span);
  } else if (span > kStallFactor * usual_span + kShortestStallNs) {
    const size_t stalled = shallowest_gap(events);
    read_events(events.first(stalled), usual_step_, span);
    now_ns_ = end_ns - ((count - static_cast<int64_t>(stalled)) * usual_step_ >> kStepShift);
    read_events(all_but_last.subspan(stalled), usual_step_, span);
    if (events.size() >= kTellingWindow)
      usual_step_ = std::min(usual_step_ + usual_step_ / 16 + 1, kLongestUsualStep);
  } else {
    const int64_t step = (span << kStepShift) / count;
    read_events(all_but_last, step, span);
    if (events.size() >= kTellingWindow) usual_step_ += (std::min(step, kLongestUsualStep) - usual_step_) / 8;
  }
  now_ns_ = end_ns;
  read_events(events.last(1), 0, 0);
}

// A stall belongs to the deepest call that surely contains it or, if there are brief calls, all of those.
// Returns the index of the event that it came before.
size_t ThreadReader::shallowest_gap(Words events) const {
  const auto is_brief = [this](Word word) {
    const SiteInfo* site = sources_.site_map.of_event(word);
    return site != nullptr && site->callee.kind == CalleeKind::kBrief;
  };
  size_t first = 0;
  size_t last = events.size() - 1;
  if (const auto brief = std::ranges::find_if(events.first(last), is_brief);
      brief != events.first(last).end()) {
    first = brief - events.begin() + 1;
    while (!is_brief(events[last - 1])) --last;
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

// The first word comes one step after the present time.
void ThreadReader::read_events(Words events, int64_t step, int64_t doubt_ns) {
  const SiteMap& sites = sources_.site_map;
  const int64_t start_ns = now_ns_;
  int64_t elapsed = 0;
  const auto next_moment = [&] { return Moment{start_ns + ((elapsed += step) >> kStepShift), doubt_ns}; };
  facts_.events += events.size();
  for (const Word *next = events.data(), *end = next + events.size(); next != end;) {
    const Word word = *next++;
    const uint32_t address = runtime::frame_of(word);
    if (SiteMap::is_enter(word)) {
      const FunctionId function = sites.known_site(word).function;
      const Moment now = next_moment();
      if (!stack_.is_plain_call(address)) [[unlikely]] {
        stack_.enter_unusually(function, address, now, {{next, block_end_}, sites});
      } else if (next != end && SiteMap::is_exit(*next) && runtime::frame_of(*next) == address &&
                 sites.known_site(*next).function == function) {
        ++next;
        stack_.call_leaf(function, address, now, next_moment());
      } else {
        stack_.enter(function, address, now);
      }
    } else if (SiteMap::is_exit(word)) [[likely]] {
      stack_.exit(sites.known_site(word), address, next_moment());
    } else {
      read_rarer_word(word, next_moment());
    }
  }
  now_ns_ = start_ns + (elapsed >> kStepShift);
}

void ThreadReader::read_rarer_word(Word word, Moment now) {
  if (const SiteInfo* site = sources_.site_map.of_event(word)) {
    stack_.other_event(*site, runtime::frame_of(word), now);
    return;
  }
  --facts_.events;
  if (tag_of(word) == Tag::kTracedTarget) {
    if (const SiteInfo* target = sources_.site_map.of_target(word))
      stack_.traced_target(target->function, now);
  } else if (tag_of(word) == Tag::kUntracedTarget) {
    stack_.untraced_target(context_.sites.untraced_target(facts_.process, runtime::target_of(word)), now);
  } else if (runtime::is_event(word)) {
    lose_event(now);
  }
}

// An unknown event may be any function's enter or exit, so no open call can be trusted to be the next one's
// caller.
void ThreadReader::lose_event(Moment now) {
  ++faults_.unknown_events;
  ++facts_.lost_events;
  if (stack_.frames().empty()) return;
  stack_.close_all(now, now.ns);
  context_.sink.gap(id_, now.ns, 1);
}

std::optional<CalleeKind> ThreadReader::last_callee() const {
  const std::span<const Frame> frames = stack_.frames();
  return !frames.empty() && frames.back().is_outside() ? std::optional(frames.back().callee.kind)
                                                       : std::nullopt;
}

void ThreadReader::finish(int64_t end_ns) {
  // A function that made a tail call into untraced code may well have returned, and is off the real stack
  // anyway.
  std::span<const Frame> frames = stack_.frames();
  if (last_callee() && !ends_process(*last_callee())) {
    while (!frames.empty() && frames.back().leaving) frames = frames.first(frames.size() - 1);
  }
  for (const Frame& frame : frames) facts_.last_stack.push_back(frame.call.function);
  stack_.close_all({now_ns_, 0}, end_ns);
}

}  // namespace calltape
