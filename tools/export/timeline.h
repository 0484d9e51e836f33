// What the formats that keep each call share: which facts go with a call, and how gaps are told.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/export/export_job.h"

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
  virtual void begin(ThreadId thread, int64_t time_ns, FunctionId function, std::string_view facts) = 0;
  virtual void end(ThreadId thread, int64_t time_ns, std::string_view facts) = 0;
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

// Reads the tape into `format`. If that is more than the viewer takes, says which filters would fit.
void write_timeline(const ExportJob& job, TimelineFormat& format, ViewerLimit limit);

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
