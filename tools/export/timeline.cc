#include "tools/export/timeline.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "tools/export/encoding.h"
#include "tools/text/call_wording.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"

namespace calltape {

TimelineSink::TimelineSink(const ExportJob& job, TimelineFormat& format, ViewerLimit limit)
    : job_(job),
      format_(format),
      limit_(limit),
      begun_(job.catalog.threads.size()),
      extents_(job.catalog.threads.size()),
      site_facts_(job.catalog.call_sites.size()),
      caller_facts_(job.catalog.functions.size()),
      first_slices_(limit.calls / 10 * 9) {
  Value yes;
  yes.kind = Value::Kind::kBool;
  yes.bits = 1;
  estimate_facts_[1] = Snippet(format.value_fact("estimated", yes));
}

void TimelineSink::waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) {
  instant(thread, time_ns, "wait", fmt::format("waited {} for the recorder", format_duration(duration_ns)));
}

void TimelineSink::gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) {
  instant(thread, time_ns, "gap",
          lost_events == 0 ? "events are missing" : count_of(lost_events, "event") + " missing");
}

void TimelineSink::paused(ThreadId thread, int64_t from_ns, int64_t to_ns) {
  instant(thread, from_ns, "pause", "recording paused for " + format_duration(to_ns - from_ns));
}

void TimelineSink::mark(ThreadId thread, int64_t time_ns, std::string_view text) {
  instant(thread, time_ns, "mark", printable(text));
}

void TimelineSink::counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) {
  format_.counter(thread, time_on(thread, time_ns), printable(name), value);
}

void TimelineSink::thread_ended(ThreadId thread) {
  if (begun_[thread] != 0) format_.end_thread(thread);
}

void TimelineSink::finish() {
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

void TimelineSink::advise() const {
  const DurationCensus::Choice choice = census_.choose(limit_.calls);
  const int64_t from_ns = job_.filters.range.from_ns;
  job_.warn(fmt::format(
      "The export has {} calls, and {} takes about {}. --min-time {} keeps {} of them, and --time {}..{} "
      "about the first {}.",
      format_count(slices_), limit_.viewer, format_count(limit_.calls), choice.min_time,
      format_count(choice.kept), from_ns > 0 ? format_instant(from_ns) : "",
      format_instant(first_slices_end_ns_), format_count(first_slices_)));
}

void TimelineSink::instant(ThreadId thread, int64_t time_ns, std::string_view kind, const std::string& text) {
  format_.instant(thread, time_on(thread, time_ns), kind, text);
}

void TimelineSink::begin_thread(ThreadId thread, int64_t time_ns) {
  begun_[thread] = 1;
  extents_[thread].from_ns = time_ns;
  format_.begin_thread(thread, time_ns);
}

std::string TimelineSink::encode_opening(const Call& call) {
  std::string facts;
  const auto add = [&](std::string& kept, const char* key, auto text) {
    if (kept.empty()) kept = format_.text_fact(key, std::string(text()));
    facts += kept;
  };
  if (call.start != Call::Start::kCalled) {
    add(start_facts_[static_cast<size_t>(call.start)], "start", [&] { return wording_of(call.start).json; });
    // The slice around it need not be its caller.
    if (call.start != Call::Start::kBeforeTape && call.caller != kNone)
      add(caller_facts_[call.caller], "caller", [&] { return job_.names.label(call.caller); });
  }
  if (call.site != kNone)
    add(site_facts_[call.site], "via", [&] { return call_site_text(job_.catalog.call_sites[call.site]); });
  return facts;
}

const Snippet& TimelineSink::unusual_facts_at_close(const Call& call) {
  const Snippet* usual = &estimate_facts_[call.estimated ? 1 : 0];
  if (call.end != Call::End::kReturned) {
    Snippet& kept = end_facts_[static_cast<size_t>(call.end)][call.estimated ? 1 : 0];
    if (kept.empty())
      kept = Snippet(usual->bytes() + format_.text_fact("end", std::string(wording_of(call.end).json)));
    usual = &kept;
  }
  const bool is_stretch = call.start == Call::Start::kResumed || !call.is_over();
  if (!is_stretch && call.values == nullptr) return *usual;

  std::string facts = usual->bytes();
  if (is_stretch) {
    Value serial;
    serial.kind = Value::Kind::kUnsigned;
    serial.bits = call.serial;
    facts += format_.value_fact("call", serial);
  }
  if (const CallValues* values = call.values) {
    // The prefix keeps an argument that is called `end` apart from the fact of that name.
    for (size_t i = 0; i < values->arguments.size(); ++i)
      facts += format_.value_fact("arg_" + key_of(values->arguments, i), values->arguments[i]);
    if (values->result) facts += format_.value_fact("return", *values->result);
  }
  return unusual_facts_ = Snippet(std::move(facts));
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
