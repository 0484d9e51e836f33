// Chrome's Trace Event JSON, one event on each line. A call is a B and an E event: complete (X) events do
// not say how calls nest when their times are equal.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "tools/export/encoding.h"
#include "tools/export/formats.h"
#include "tools/export/timeline.h"
#include "tools/text/value_text.h"

namespace calltape {
namespace {

// JavaScript would round a number that is larger.
constexpr int64_t kLargestExact = int64_t{1} << 53U;

// From `.000` to `.999`.
constexpr auto kFractions = [] {
  std::array<std::array<char, 4>, 1000> texts{};
  for (size_t ns = 0; ns < texts.size(); ++ns) {
    const auto digit = [ns](size_t worth) { return static_cast<char>('0' + ns / worth % 10); };
    texts[ns] = {'.', digit(100), digit(10), digit(1)};
  }
  return texts;
}();

std::string json_of(const Value& value) {
  if (!value.enumerator.empty()) return literal(value_text(value));
  bool bare = false;
  switch (value.kind) {
    case Value::Kind::kSigned:
      bare = static_cast<int64_t>(value.bits) >= -kLargestExact &&
             static_cast<int64_t>(value.bits) <= kLargestExact;
      break;
    case Value::Kind::kUnsigned:
      bare = value.bits <= kLargestExact;
      break;
    case Value::Kind::kBool:
      bare = true;
      break;
    case Value::Kind::kFloat:
      bare = std::isfinite(value.real);
      break;
    case Value::Kind::kText:
      return literal(bare_text(value));
    case Value::Kind::kStruct: {
      const bool array = is_array(value.fields);
      std::string list;
      for (size_t i = 0; i < value.fields.size(); ++i) {
        if (i > 0) list += ',';
        if (!array) list += literal(key_of(value.fields, i)) + ':';
        list += json_of(value.fields[i]);
      }
      return array ? '[' + list + ']' : '{' + list + '}';
    }
    case Value::Kind::kChar:
    case Value::Kind::kPointer:
    case Value::Kind::kUnavailable:
      break;
  }
  return bare ? value_text(value) : literal(value_text(value));
}

class Chrome final : public TimelineFormat {
 public:
  Chrome(const ExportJob& job, Output& out)
      : job_(job),
        out_(out),
        ids_(job.catalog),
        named_processes_(job.catalog.processes.size()),
        thread_keys_(job.catalog.threads.size()),
        function_keys_(job.catalog.functions.size()) {
    // Each later event starts with a comma.
    out_.write(R"({"displayTimeUnit":"ns","traceEvents":[)"
               "\n"
               R"({"ph":"M","pid":0,"tid":0,"name":"process_name","args":{"name":"calltape"}})");
  }

  std::string text_fact(const std::string& key, const std::string& text) override {
    return literal(key) + ':' + literal(text) + ',';
  }

  std::string value_fact(const std::string& key, const Value& value) override {
    return literal(key) + ':' + json_of(value) + ',';
  }

  void begin_thread(ThreadId id, int64_t /*time_ns*/) override {
    const Thread& thread = job_.catalog.threads[id];
    thread_keys_[id] = keys_of(ids_.pids[thread.process], ids_.tids[id]);
    if (!named_processes_[thread.process]) {
      named_processes_[thread.process] = true;
      write_event(thread_keys_[id], 0, R"(,"ph":"M","name":"process_name")",
                  text_fact("name", command_line(job_.catalog.processes[thread.process])));
    }
    name_thread(thread_keys_[id], printable(thread.name));
  }

  [[gnu::always_inline]] void begin(ThreadId thread, int64_t time_ns, FunctionId function,
                                    const Snippet& facts) override {
    Snippet& keys = function_keys_[function];
    if (keys.empty()) [[unlikely]] {
      keys = Snippet(R"(,"ph":"B","name":)" + literal(job_.names.label(function)));
    }
    write_call_event(thread_keys_[thread], time_ns, keys, facts);
  }

  [[gnu::always_inline]] void end(ThreadId thread, int64_t time_ns, const Snippet& facts) override {
    write_call_event(thread_keys_[thread], time_ns, std::string_view(R"(,"ph":"E")"), facts);
  }

  void instant(ThreadId thread, int64_t time_ns, std::string_view kind, const std::string& text) override {
    write_event(thread == kNone ? keys_of(0, 0) : thread_keys_[thread], time_ns,
                fmt::format(R"(,"ph":"i","s":"t","cat":"{}","name":{})", kind, literal(text)), {});
  }

  void counter(ThreadId thread, int64_t time_ns, const std::string& name, double value) override {
    // JSON has no such numbers.
    if (!std::isfinite(value)) return instant(thread, time_ns, "mark", fmt::format("{} = {}", name, value));
    write_event(thread_keys_[thread], time_ns, R"(,"ph":"C","name":)" + literal(name),
                fmt::format(R"("value":{},)", value));
  }

  // On a thread of their own, since they need not nest with calls whose times are estimates.
  void add_time_off_cpu(ThreadId id, TimeRange calls) override {
    constexpr uint32_t kAboveAllTids = 5'000'000;
    const Thread& thread = job_.catalog.threads[id];
    Snippet keys;
    job_.for_each_span_off_cpu(id, calls, [&](const OffCpuSpan& span) {
      if (keys.empty()) {
        keys = keys_of(ids_.pids[thread.process], ids_.tids[id] + kAboveAllTids);
        name_thread(keys, fmt::format("{} {} off the CPU", printable(thread.name), thread.tid));
      }
      const int64_t ns = span.to_ns - span.from_ns;
      write_event(keys, span.from_ns,
                  fmt::format(R"(,"ph":"X","cat":"off_cpu","name":"{}","dur":{}.{:03})", name_of(span.state),
                              ns / 1000, ns % 1000),
                  {});
    });
  }

 private:
  static Snippet keys_of(uint32_t pid, uint32_t tid) {
    return Snippet(fmt::format(",\n{{\"pid\":{},\"tid\":{},\"ts\":", pid, tid));
  }

  void name_thread(const Snippet& keys, const std::string& name) {
    write_event(keys, 0, R"(,"ph":"M","name":"thread_name")", text_fact("name", name));
  }

  void write_event(const Snippet& thread_keys, uint64_t time_ns, std::string_view keys,
                   std::string_view facts) {
    write_call_event(thread_keys, time_ns, keys, facts);
  }

  // Times are in microseconds. Each fact ends with a comma.
  [[gnu::always_inline]] void write_call_event(const Snippet& thread_keys, uint64_t time_ns, const auto& keys,
                                               const auto& facts) {
    constexpr size_t kMostOtherBytes = 64;
    char* at = out_.room(thread_keys.size() + keys.size() + facts.size() + kMostOtherBytes);
    at = put(at, thread_keys);
    // Many events share a microsecond.
    if (time_ns < microsecond_ns_ || time_ns - microsecond_ns_ >= 1000) [[unlikely]] {
      microsecond_ns_ = time_ns - time_ns % 1000;
      microsecond_ = Snippet(fmt::to_string(time_ns / 1000));
    }
    const std::array<char, 4>& fraction = kFractions[time_ns - microsecond_ns_];
    at = put(put(at, microsecond_), {fraction.data(), fraction.size()});
    at = put(at, keys);
    if (!facts.empty()) {
      at = put(put(at, R"(,"args":{)"), facts);
      at[-1] = '}';
    }
    *at++ = '}';
    out_.advance(at);
  }

  const ExportJob& job_;
  Output& out_;
  UniqueIds ids_;
  std::vector<bool> named_processes_;
  std::vector<Snippet> thread_keys_;
  std::vector<Snippet> function_keys_;
  uint64_t microsecond_ns_ = UINT64_MAX;
  Snippet microsecond_;
};

}  // namespace

void write_chrome(const ExportJob& job, Output& out) {
  Chrome format(job, out);
  write_timeline(job, format,
                 {.viewer = "a viewer of JSON traces", .calls = 1'000'000, .one_perfetto_track = true});
  out.write("\n]}\n");
}

}  // namespace calltape
