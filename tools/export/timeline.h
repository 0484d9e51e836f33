// What the formats that keep each call share: which facts go with a call, and how gaps are told.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "tools/export/export_job.h"
#include "tools/export/narrowing.h"
#include "tools/text/snippet_cache.h"

namespace calltape {

// All text that it is given is printable, and no time is negative.
class TimelineFormat {
 public:
  virtual ~TimelineFormat() = default;

  // These two encode a fact about a call. The results may be joined, and given to begin() or end().
  // `text` is one of few, and the result is kept for many calls.
  virtual std::string text_fact(const std::string& key, const std::string& text) = 0;
  virtual std::string value_fact(const std::string& key, const Value& value) = 0;

  // Comes before the thread's first event.
  virtual void begin_thread(ThreadId thread, int64_t time_ns) = 0;
  virtual void end_thread(ThreadId /*thread*/) {}
  virtual void begin(ThreadId thread, int64_t time_ns, FunctionId function, const Snippet& facts) = 0;
  virtual void end(ThreadId thread, int64_t time_ns, const Snippet& facts) = 0;
  // `kind` is mark, gap, pause or wait; or, for the whole tape and with a thread of kNone, problem or ending.
  virtual void instant(ThreadId thread, int64_t time_ns, std::string_view kind, const std::string& text) = 0;
  virtual void counter(ThreadId thread, int64_t time_ns, const std::string& name, double value) = 0;
  // After all calls, for each thread that has any. They lie within `calls`.
  virtual void add_time_off_cpu(ThreadId thread, TimeRange calls) = 0;
};

// Perfetto ends the wrong calls once a track is more than 255 deep.
inline constexpr uint32_t kLevelsOfPerfettoTrack = 250;

struct ViewerLimit {
  std::string_view viewer;
  uint64_t calls = UINT64_MAX;
  bool one_perfetto_track = false;  // A thread may become one.
};

// Gives a format all but the calls themselves, which need its type to be quick.
class TimelineSink : public CallSink {
 public:
  TimelineSink(const ExportJob& job, TimelineFormat& format, ViewerLimit limit);

  void waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) override;
  void gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) override;
  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override;
  void mark(ThreadId thread, int64_t time_ns, std::string_view text) override;
  void counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) override;
  void thread_ended(ThreadId thread) override;
  void finish();

 protected:
  static int64_t from_zero(int64_t time_ns) { return std::max<int64_t>(time_ns, 0); }

  // Announces the thread, if this is its first event.
  int64_t time_on(ThreadId thread, int64_t time_ns) {
    if (begun_[thread] == 0) [[unlikely]]
      begin_thread(thread, from_zero(time_ns));
    return from_zero(time_ns);
  }

  // The results of these two last until the next call of either.
  const Snippet& facts_at_open(const Call& call) {
    if (call.start == Call::Start::kCalled && call.site == kNone) [[likely]]
      return estimate_facts_[0];
    const Opening opening{call.start, call.start != Call::Start::kCalled ? call.caller : kNone, call.site};
    return opening_facts_.get(opening, opening.caller + (opening.site * 0x9e3779b1U >> 16U),
                              [&] { return encode_opening(call); });
  }
  const Snippet& facts_at_close(const Call& call) {
    if (call.end != Call::End::kReturned || call.values != nullptr || call.start == Call::Start::kResumed)
        [[unlikely]]
      return unusual_facts_at_close(call);
    return estimate_facts_[call.estimated ? 1 : 0];
  }

  void count(const Call& call) {
    if (call.depth == 0) [[unlikely]]
      extents_[call.thread].to_ns = call.end_ns;
    deepest_ = std::max(deepest_, call.depth);
    census_.add(call.end_ns - call.begin_ns);
    if (++slices_ == first_slices_) [[unlikely]]
      first_slices_end_ns_ = call.end_ns;
  }

 private:
  struct Opening {
    Call::Start start;
    FunctionId caller;
    CallSiteId site;

    bool operator==(const Opening&) const = default;
  };

  void begin_thread(ThreadId thread, int64_t time_ns);
  void instant(ThreadId thread, int64_t time_ns, std::string_view kind, const std::string& text);
  std::string encode_opening(const Call& call);
  const Snippet& unusual_facts_at_close(const Call& call);
  void advise() const;

  const ExportJob& job_;
  TimelineFormat& format_;
  ViewerLimit limit_;
  std::vector<uint8_t> begun_;
  std::vector<TimeRange> extents_;         // Of each thread's calls.
  std::array<Snippet, 2> estimate_facts_;  // None, and that of an estimate.
  SnippetCache<Opening> opening_facts_;
  // Each is encoded once, when it is first needed.
  std::vector<std::string> site_facts_;
  std::vector<std::string> caller_facts_;
  std::array<std::string, UINT8_MAX + 1> start_facts_;           // By the value of the enum.
  std::array<std::array<Snippet, 2>, UINT8_MAX + 1> end_facts_;  // Each after one of estimate_facts_.
  Snippet unusual_facts_;
  DurationCensus census_;
  uint32_t deepest_ = 0;
  uint64_t slices_ = 0;
  uint64_t first_slices_;  // A little under the limit, since the calls that are open at a time count too.
  int64_t first_slices_end_ns_ = 0;
};

// Reads the tape into `format`. If that is more than the viewer takes, says which filters would fit.
template <std::derived_from<TimelineFormat> Format>
void write_timeline(const ExportJob& job, Format& format, ViewerLimit limit) {
  class Sink final : public TimelineSink {
   public:
    Sink(const ExportJob& job, Format& format, ViewerLimit limit)
        : TimelineSink(job, format, limit), writer_(format) {}

    [[gnu::always_inline]] void open(const Call& call) override {
      const int64_t time_ns = time_on(call.thread, call.opened_ns);
      writer_.begin(call.thread, time_ns, call.function, facts_at_open(call));
    }
    [[gnu::always_inline]] void close(const Call& call) override {
      writer_.end(call.thread, from_zero(call.end_ns), facts_at_close(call));
      count(call);
    }
    void leaf(const Call& call) override {
      open(call);
      close(call);
    }

   private:
    Format& writer_;
  } sink(job, format, limit);
  job.read(sink);
  sink.finish();
}

// For formats that keep the structure of values.
std::string bare_text(const Value& text);  // Without quotes, and with `...` if it was cut.
bool is_array(const std::vector<Value>& fields);
std::string key_of(const std::vector<Value>& values, size_t index);  // Its name, or its position from 1.

// Viewers know processes and threads by their numbers alone, and exec, reuse and merged tapes repeat those.
// Each repeat adds 10,000,000 to the number.
struct UniqueIds {
  explicit UniqueIds(const Catalog& catalog);

  std::vector<uint32_t> pids;  // By ProcessId.
  std::vector<uint32_t> tids;  // By ThreadId.
};

}  // namespace calltape
