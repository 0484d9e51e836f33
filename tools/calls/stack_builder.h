// Turns the events of one thread into calls. docs/architecture.md gives the rules.
//
// The common cases are inline, since they run for every event. stack_builder.cc has the other events of the
// top frame, and each further stack_*.cc one group of rules.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/calls/frame.h"
#include "tools/calls/lookahead.h"
#include "tools/calls/parked_frames.h"
#include "tools/calls/sites.h"

namespace calltape {

class StackBuilder;

// What the threads of one process share, since a fiber can move between them.
struct ProcessStacks {
  explicit ProcessStacks(CallSink& sink) : parked(sink) {}

  ParkedFrames parked;
  std::vector<StackBuilder*> threads;
  int64_t stale_before_ns = 0;  // A fiber that was left before this may have run unrecorded.
};

// What all threads of one reading share.
struct StackContext {
  CallSink& sink;
  const Sites& sites;
  bool library_calls;
  uint64_t next_serial = 1;
  Lookahead lookahead = Lookahead();
  bool entangled = false;  // The frames of some thread have depended on the events of another.
  CallValues values = {};  // Of the call that is being closed.
};

class StackBuilder {
 public:
  StackBuilder(StackContext& context, ProcessStacks& process, ThreadId thread);
  ~StackBuilder();
  StackBuilder(const StackBuilder&) = delete;
  StackBuilder& operator=(const StackBuilder&) = delete;

  // Takes enter and exit events for as long as they are plain calls from the top frame and its returns.
  // Returns the first word that it did not take.
  const runtime::Word* read_plain_calls(const runtime::Word* next, const runtime::Word* end, Stepper& time);

  // Takes a tail or indirect event of the top frame together with the enter event that it announces, if that
  // is what comes next. Returns how many words it took.
  size_t read_announced_call(std::span<const runtime::Word> words, const SiteMap& sites, Stepper& time);

  void exit(const SiteInfo& site, uint32_t address, Moment now) {
    go_on(site, address, now);
    close_chain(Call::End::kReturned, now);
  }

  // Makes the frame of an event the top one.
  Frame& go_on(const SiteInfo& site, uint32_t address, Moment now) {
    if (!is_running(*top_, site.function, address)) resume(site, address, now);
    return *top_;
  }

  void any_event(const SiteInfo& site, uint32_t address, Moment now, const Future& future);

  // Any event but enter and exit.
  void other_event(const SiteInfo& site, uint32_t address, Moment now);

  void traced_target(FunctionId target, Moment now);
  void untraced_target(const Callee& target, Moment now);

  // Says that all events up to this time have been given, before another thread's turn. While some functions
  // are off, it must follow every event.
  void pause_at(int64_t ns) { latest_ns_ = ns; }

  // Brings the open calls up to date for a mark or counter.
  void before_note(Moment now);

  [[nodiscard]] Frame& top() { return *top_; }
  // The call into untraced code that a frame is making, if that is a call of its own.
  Frame* untraced_callee_of(FunctionId function, uint32_t address);
  // For the call that the latest out event announced. They must be filled.
  std::shared_ptr<RecordedValues>& values_of_coming_callee() {
    coming_callee_has_values_ = true;
    return coming_callee_values_;
  }

  // The open calls, outermost first.
  [[nodiscard]] std::span<const Frame> frames() const { return {frames_.data() + 1, top_ + 1}; }

  // The calls that began before the segment and that later events showed to have been open since,
  // innermost first. A jump or a switch of stacks ends the list, since frames may have gone unseen with it.
  [[nodiscard]] std::span<const Frame> earlier_frames() const { return earlier_frames_; }
  [[nodiscard]] bool may_find_earlier_frames() const { return first_stack_intact_; }

  // A segment is the events between two gaps or pauses. No call may be open.
  void begin_segment(bool some_off, int64_t stale_before_ns);
  [[nodiscard]] bool are_some_off() const { return some_off_; }

  // Opens the frames that were on the stack before the first event.
  void inherit(std::span<const Frame> frames, Moment now);

  // Closes all calls, at a gap or pause. Their durations are lower bounds.
  void cut(int64_t last_event_ns);
  // The same, but the outermost `count` are suspended. Returns those.
  std::vector<Frame> cut_and_suspend(size_t count, int64_t last_event_ns);
  void reopen(std::span<const Frame> frames, Call::Start start, Moment now);

  // Closes all calls after the thread's last event. Those that cannot have ended by then last until `end_ns`.
  void close_all(Moment last_event, std::optional<int64_t> end_ns);

 private:
  // A doubt of more than a tenth.
  static bool is_estimate(int64_t duration_ns, int64_t doubt_ns) {
    return 10 * static_cast<uint64_t>(doubt_ns) > static_cast<uint64_t>(duration_ns);
  }

  static bool is_running(const Frame& frame, FunctionId function, uint32_t address) {
    return frame.call.address == address && frame.call.function == function &&
           frame.state == Frame::State::kRunning;
  }

  // Whether an enter event with this address is simply a call from the frame.
  static bool is_plain_call(const Frame& frame, uint32_t address) {
    return frame.state == Frame::State::kRunning && depth_below(frame.call.address, address) > 0;
  }

  Frame& push() {
    if (++top_ == frames_.data() + frames_.size()) [[unlikely]]
      grow();
    return *top_;
  }

  // Its thread and depth are set already.
  static void begin_frame(Frame& frame, uint64_t serial, FunctionId function, uint32_t address, Moment now,
                          FunctionId caller, CallSiteId site, Call::Start start) {
    frame.call.serial = serial;
    frame.call.function = function;
    frame.call.caller = caller;
    frame.call.site = site;
    frame.call.start = start;
    frame.call.begin_ns = frame.call.opened_ns = now.ns;
    frame.inner_ns = 0;
    frame.begin_doubt_ns = now.doubt_ns;
    frame.call.address = address;
    frame.state = Frame::State::kRunning;
    frame.leaving = frame.chained = frame.repeat = frame.body_begun = frame.untraced = frame.has_values =
        frame.called_back = false;
  }

  static void end_frame(Frame& frame, Frame& outer, Call::End end, Moment now) {
    const int64_t stretch = now.ns - frame.call.opened_ns;
    frame.call.end = end;
    frame.call.end_ns = now.ns;
    frame.call.self_ns = stretch - frame.inner_ns;
    frame.call.estimated = is_estimate(now.ns - frame.call.begin_ns, frame.begin_doubt_ns + now.doubt_ns);
    outer.inner_ns += stretch;
  }

  void open(FunctionId function, uint32_t address, Moment now, FunctionId caller, CallSiteId site,
            Call::Start start) {
    begin_frame(push(), context_.next_serial++, function, address, now, caller, site, start);
    sink_.open(top_->call);
  }

  // The closed frame stays readable until the next one is opened.
  const Frame& close(Call::End end, Moment now) {
    Frame& frame = *top_--;
    end_frame(frame, *top_, end, now);
    if (frame.has_values) [[unlikely]] {
      close_with_values(frame);
    } else {
      sink_.close(frame.call);
    }
    return frame;
  }

  void close_chain(Call::End end, Moment now) {
    while (close(end, now).chained) {
    }
  }

  [[nodiscard]] Frame* bottom() { return frames_.data(); }
  [[nodiscard]] Frame* find(FunctionId function, uint32_t address);
  [[nodiscard]] static Frame* chain_start(Frame* frame) {
    while (frame->chained) --frame;
    return frame;
  }
  [[nodiscard]] static Frame* returns_to(Frame* frame);
  [[nodiscard]] static bool has_returned(Frame* frame, uint32_t entered);
  [[nodiscard]] Suspect suspect(Frame* frame);
  [[nodiscard]] bool is_inside_top(uint32_t entered, const Future& future);
  void grow();
  void close_with_values(Frame& frame);
  void close_silently(uint32_t entered, Moment now);
  void enter_unexpectedly(FunctionId function, uint32_t address, Moment now, const Future& future);
  inline bool enter_as_expected(FunctionId function, uint32_t address, Moment now);
  bool enter_if_expected(FunctionId function, uint32_t address, Moment now);
  void enter_from_outside(FunctionId function, uint32_t address, Moment now, const Future& future);
  void enter_in_chain(FunctionId function, uint32_t address, Moment now, CallSiteId site);
  bool resume_after_silent_return(uint32_t address, Moment now);
  void resume(const SiteInfo& site, uint32_t address, Moment now);
  bool take_from_other_thread(FunctionId function, uint32_t address);
  void go_outside(const Callee& callee, bool as_call, Moment now);
  void open_untraced_callee();
  void unwind_to(const Frame* kept, Call::End end, Moment now);
  Frame* frame_awaiting_target(Moment now);

  // While some functions are off.
  [[nodiscard]] Moment lower_bound() const { return {latest_ns_, kUnboundedDoubt}; }
  void enter_among_silent(FunctionId function, uint32_t address, Moment now, const Future& future);
  void leave_frames_for_call(uint32_t entered, const Future& future);
  void leave_frames_for_event(const SiteInfo& site, uint32_t address);
  void leave_to(const Frame* kept, Call::End end);

  StackContext& context_;
  CallSink& sink_;
  ProcessStacks& process_;
  ThreadId thread_;
  std::vector<Frame> frames_;  // All the room there is, starting with the bottom.
  Frame* top_ = nullptr;
  int64_t latest_ns_ = 0;
  Call leaf_;
  std::vector<Frame> earlier_frames_;
  bool first_stack_intact_ = true;
  bool some_off_ = false;
  bool coming_callee_has_values_ = false;
  std::shared_ptr<RecordedValues> coming_callee_values_;
};

// This loop is most of the time of any view. What changes with every event is kept in locals, since members
// would have to be written and read back around each call of the sink.
inline const runtime::Word* StackBuilder::read_plain_calls(const runtime::Word* next,
                                                           const runtime::Word* end, Stepper& time) {
  Frame* top = top_;
  const Frame* const last = &frames_.back();
  uint64_t serial = context_.next_serial;
  for (; next != end; ++next) {
    const runtime::Word word = *next;
    const uint32_t address = runtime::frame_of(word);
    const FunctionId function = SiteMap::function_of(word);
    if (SiteMap::is_plain_exit(word)) {
      if (!is_running(*top, function, address) || top->has_values) [[unlikely]]
        break;
      end_frame(*top, top[-1], Call::End::kReturned, time.next());
      sink_.close(top->call);
      if ((top--)->chained) [[unlikely]] {
        top_ = top;
        close_chain(Call::End::kReturned, time.now());
        top = top_;
      }
    } else if (!SiteMap::is_plain_enter(word) || !is_plain_call(*top, address) || top == last) [[unlikely]] {
      break;
    } else if (next + 1 != end && next[1] == SiteMap::exit_for(word)) {
      ++next;
      const Moment begin = time.next();
      leaf_.serial = serial++;
      leaf_.function = function;
      leaf_.caller = top->call.function;
      leaf_.depth = top->call.depth + 1;
      leaf_.address = address;
      leaf_.begin_ns = leaf_.opened_ns = begin.ns;
      leaf_.end_ns = time.next().ns;
      leaf_.self_ns = leaf_.end_ns - begin.ns;
      leaf_.estimated = is_estimate(leaf_.self_ns, 2 * begin.doubt_ns);
      top->inner_ns += leaf_.self_ns;
      sink_.leaf(leaf_);
    } else {
      begin_frame(top[1], serial++, function, address, time.next(), top->call.function, kNone,
                  Call::Start::kCalled);
      sink_.open((++top)->call);
    }
  }
  top_ = top;
  context_.next_serial = serial;
  return next;
}

inline size_t StackBuilder::read_announced_call(std::span<const runtime::Word> words, const SiteMap& sites,
                                                Stepper& time) {
  const SiteInfo* site = sites.of_event(words[0]);
  const uint32_t address = runtime::frame_of(words[0]);
  if (words.size() < 3 || site == nullptr || !is_running(*top_, site->function, address) || top_->leaving)
    return 0;
  if (site->kind == abi::SiteKind::kTail && SiteMap::is_plain_enter(words[1]) &&
      runtime::frame_of(words[1]) == address) {
    top_->leaving = true;
    top_->state = Frame::State::kTailRefused;
    top_->callee = site->callee;
    time.next();
    enter_in_chain(SiteMap::function_of(words[1]), address, time.next(), kNone);
    return 2;
  }
  if (site->kind == abi::SiteKind::kIndirect && SiteMap::is_plain_enter(words[2]) &&
      words[1] == runtime::target_word(runtime::Tag::kTracedTarget, runtime::site_of(words[2])) &&
      is_plain_call(*top_, runtime::frame_of(words[2]))) {
    time.next();
    time.next();
    open(SiteMap::function_of(words[2]), runtime::frame_of(words[2]), time.next(), site->function,
         site->call_site, Call::Start::kCalled);
    return 3;
  }
  return 0;
}

}  // namespace calltape
