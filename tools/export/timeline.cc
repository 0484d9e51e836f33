#include "tools/export/timeline.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "tools/analysis/call_wording.h"
#include "tools/analysis/quantities.h"
#include "tools/analysis/safe_text.h"
#include "tools/export/encoding.h"
#include "tools/export/narrowing.h"

namespace calltape {
namespace {

int64_t from_zero(int64_t time_ns) { return std::max<int64_t>(time_ns, 0); }

class Timeline final : public CallSink {
 public:
  Timeline(const ExportJob& job, TimelineFormat& format, ViewerLimit limit)
      : job_(job),
        format_(format),
        limit_(limit),
        begun_(job.catalog.threads.size()),
        extents_(job.catalog.threads.size()),
        site_facts_(job.catalog.call_sites.size()),
        caller_facts_(job.catalog.functions.size()) {
    Value yes;
    yes.kind = Value::Kind::kBool;
    yes.bits = 1;
    estimated_fact_ = format.value_fact("estimated", yes);
  }

  void open(const Call& call) override {
    const int64_t time_ns = time_on(call.thread, call.opened_ns);
    const bool plain = call.start == Call::Start::kCalled && call.site == kNone;
    format_.begin(call.thread, time_ns, call.function, plain ? std::string_view() : facts_at_open(call));
  }

  void close(const Call& call) override {
    std::string_view facts = call.estimated ? estimated_fact_ : std::string_view();
    if (call.end != Call::End::kReturned || call.values != nullptr || call.start == Call::Start::kResumed)
      facts = facts_at_close(call);
    format_.end(call.thread, from_zero(call.end_ns), facts);
    if (call.depth == 0) extents_[call.thread].to_ns = call.end_ns;
    deepest_ = std::max(deepest_, call.depth);
    census_.add(call.end_ns - call.begin_ns);
    if (++slices_ == first_slices()) first_slices_end_ns_ = call.end_ns;
  }

  void leaf(const Call& call) override {
    open(call);
    close(call);
  }

  void waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) override {
    instant(thread, time_ns, "wait", fmt::format("waited {} for the recorder", format_duration(duration_ns)));
  }

  void gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) override {
    instant(thread, time_ns, "gap",
            lost_events == 0 ? "events are missing" : count_of(lost_events, "event") + " missing");
  }

  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override {
    instant(thread, from_ns, "pause", "recording paused for " + format_duration(to_ns - from_ns));
  }

  void mark(ThreadId thread, int64_t time_ns, std::string_view text) override {
    instant(thread, time_ns, "mark", printable(text));
  }

  void counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) override {
    format_.counter(thread, time_on(thread, time_ns), printable(name), value);
  }

  void thread_ended(ThreadId thread) override {
    if (begun_[thread] != 0) format_.end_thread(thread);
  }

  void finish() {
    for (ThreadId thread = 0; thread < begun_.size(); ++thread) {
      if (extents_[thread].to_ns != TimeRange().to_ns) format_.add_time_off_cpu(thread, extents_[thread]);
    }
    // They lie inside the range that is shown, so that they do not stretch it.
    const TimeRange& range = job_.filters.range;
    const int64_t last_ns = from_zero(std::min(job_.catalog.duration_ns, range.to_ns));
    for (const std::string& problem : job_.problems())
      format_.instant(kNone, std::min(from_zero(range.from_ns), last_ns), "problem", printable(problem));
    for (const ExportedEnding& ending : job_.endings())
      format_.instant(kNone, last_ns, "ending", printable(ending.text));
    if (slices_ > limit_.calls) advise();
    if (limit_.one_perfetto_track && deepest_ >= kLevelsOfPerfettoTrack) {
      job_.warn(
          fmt::format("Calls nest {} deep, which Perfetto misreads in JSON. For that viewer, use --format "
                      "perfetto or --depth {}.",
                      format_count(deepest_ + 1), kLevelsOfPerfettoTrack));
    }
  }

 private:
  // A little under the limit, since the calls that are open at a time count too.
  [[nodiscard]] uint64_t first_slices() const { return limit_.calls / 10 * 9; }

  void advise() const {
    const DurationCensus::Choice choice = census_.choose(limit_.calls);
    const int64_t from_ns = job_.filters.range.from_ns;
    job_.warn(fmt::format(
        "The export has {} calls, and {} takes about {}. --min-time {} keeps {} of them, and --time {}..{} "
        "about the first {}.",
        format_count(slices_), limit_.viewer, format_count(limit_.calls), choice.min_time,
        format_count(choice.kept), from_ns > 0 ? format_instant(from_ns) : "",
        format_instant(first_slices_end_ns_), format_count(first_slices())));
  }

  // Announces the thread, if this is its first event.
  int64_t time_on(ThreadId thread, int64_t time_ns) {
    if (begun_[thread] == 0) [[unlikely]] {
      begun_[thread] = 1;
      extents_[thread].from_ns = from_zero(time_ns);
      format_.begin_thread(thread, from_zero(time_ns));
    }
    return from_zero(time_ns);
  }

  void instant(ThreadId thread, int64_t time_ns, std::string_view kind, const std::string& text) {
    format_.instant(thread, time_on(thread, time_ns), kind, text);
  }

  template <typename Text>
  void add_fact(std::string& kept, const char* key, Text text) {
    if (kept.empty()) kept = format_.text_fact(key, std::string(text()));
    facts_ += kept;
  }

  std::string_view facts_at_open(const Call& call) {
    facts_.clear();
    if (call.start != Call::Start::kCalled) {
      add_fact(start_facts_[static_cast<size_t>(call.start)], "start",
               [&] { return wording_of(call.start).json; });
      // The slice around it need not be its caller.
      if (call.start != Call::Start::kBeforeTape && call.caller != kNone)
        add_fact(caller_facts_[call.caller], "caller", [&] { return job_.names.label(call.caller); });
    }
    if (call.site != kNone)
      add_fact(site_facts_[call.site], "via",
               [&] { return call_site_text(job_.catalog.call_sites[call.site]); });
    return facts_;
  }

  std::string_view facts_at_close(const Call& call) {
    facts_ = call.estimated ? estimated_fact_ : "";
    if (call.end != Call::End::kReturned)
      add_fact(end_facts_[static_cast<size_t>(call.end)], "end", [&] { return wording_of(call.end).json; });
    if (call.start == Call::Start::kResumed || !call.is_over()) {
      Value serial;
      serial.kind = Value::Kind::kUnsigned;
      serial.bits = call.serial;
      facts_ += format_.value_fact("call", serial);
    }
    if (call.values != nullptr) add_values(*call.values);
    return facts_;
  }

  // The prefix keeps an argument that is called `end` apart from the fact of that name.
  void add_values(const CallValues& values) {
    for (size_t i = 0; i < values.arguments.size(); ++i)
      facts_ += format_.value_fact("arg_" + key_of(values.arguments, i), values.arguments[i]);
    if (values.result) facts_ += format_.value_fact("return", *values.result);
  }

  const ExportJob& job_;
  TimelineFormat& format_;
  ViewerLimit limit_;
  std::vector<uint8_t> begun_;
  std::vector<TimeRange> extents_;  // Of each thread's calls.
  std::string facts_;
  std::string estimated_fact_;
  std::array<std::string, UINT8_MAX + 1> start_facts_;  // By the value of the enum.
  std::array<std::string, UINT8_MAX + 1> end_facts_;
  std::vector<std::string> site_facts_;
  std::vector<std::string> caller_facts_;
  DurationCensus census_;
  uint32_t deepest_ = 0;
  uint64_t slices_ = 0;
  int64_t first_slices_end_ns_ = 0;
};

}  // namespace

void write_timeline(const ExportJob& job, TimelineFormat& format, ViewerLimit limit) {
  Timeline timeline(job, format, limit);
  job.read(timeline);
  timeline.finish();
}

std::string bare_text(const Value& text) { return printable(text.text) + (text.cut ? "..." : ""); }

bool is_array(const std::vector<Value>& fields) {
  return std::ranges::all_of(fields, [](const Value& field) { return field.name.empty(); });
}

std::string key_of(const std::vector<Value>& values, size_t index) {
  return values[index].name.empty() ? std::to_string(index + 1) : printable(values[index].name);
}

UniqueIds::UniqueIds(const Catalog& catalog) {
  constexpr uint32_t kAboveAllIds = 10'000'000;
  absl::flat_hash_map<uint32_t, uint32_t> uses;
  const auto next = [&uses](uint32_t id) { return id + kAboveAllIds * uses[id]++; };
  for (const Process& process : catalog.processes) pids.push_back(next(process.pid));
  // A main thread has the number of its process.
  std::vector<uint8_t> has_main(pids.size());
  for (const Thread& thread : catalog.threads) {
    const bool main = thread.tid == catalog.processes[thread.process].pid && has_main[thread.process]++ == 0;
    tids.push_back(main ? pids[thread.process] : next(thread.tid));
  }
}

}  // namespace calltape
