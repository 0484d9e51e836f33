// Lines form a flat array with depths: a deep recursion as nested objects would overflow most parsers.
#include <memory>

#include "tools/text/call_wording.h"
#include "tools/text/off_cpu_text.h"
#include "tools/text/snippet_cache.h"
#include "tools/text/value_text.h"
#include "tools/views/endings.h"
#include "tools/views/replay.h"
#include "tools/views/slow_calls.h"

namespace calltape {
namespace {

using Kind = ReplayLine::Kind;

std::string_view json_name(Kind kind) {
  switch (kind) {
    case Kind::kCall:
    case Kind::kBegin:
      break;
    case Kind::kEnd:
      return "end";
    case Kind::kCycle:
      return "cycle";
    case Kind::kWait:
      return "wait";
    case Kind::kGap:
      return "gap";
    case Kind::kPause:
      return "pause";
    case Kind::kMark:
      return "mark";
    case Kind::kCounter:
      return "counter";
  }
  return "call";
}

// The keys that all threads' lines repeat.
struct JsonContext {
  const Query& query;
  SnippetCache<FunctionId> functions = {};
  SnippetCache<ReplayStep> circumstances = {};
};

// All strings go through a JsonWriter. Numbers and their keys, which differ in each line, are quicker
// without.
class JsonPrinter final : public ThreadPrinter {
 public:
  JsonPrinter(JsonContext& context, ThreadId thread, ByteBuffer& out)
      : context_(context), query_(context.query), out_(out) {
    const std::string keys = json_fields([&](JsonWriter& json) { query_.write_thread(json, thread); });
    out_.append("\n{", keys.substr(1), R"(,"calls":[)");
  }

  void print(const ReplayLine& line, size_t depth) override {
    if (std::exchange(any_line_, true)) out_.append(",");
    out_.append("\n{\"kind\":\"", json_name(line.kind), R"(","depth":)", depth);
    if (line.function != kNone) out_.append(function_keys(line.function));
    if (line.kind == Kind::kEnd) {
      out_.append(R"(,"end_ns":)", line.begin_ns);
    } else {
      out_.append(R"(,"repeats":)", line.repeats, R"(,"count":)", line.count, R"(,"begin_ns":)",
                  line.begin_ns);
    }
    if (line.has_time()) {
      out_.append(R"(,"duration_ns":)", line.time.ns);
      line.time.value().estimated ? out_.append(R"(,"estimated":true)")
                                  : out_.append(R"(,"estimated":false)");
      if (line.extras)
        out_.append(json_fields([&](JsonWriter& json) { write_off_cpu(json, line.extras->off_cpu); }));
    }
    if (line.has_longest())
      out_.append(R"(,"max_ns":)", line.longest.ns, R"(,"max_begin_ns":)", line.longest_begin_ns);
    out_.append(context_.circumstances.get(line, line.hash(), [&] { return circumstances_of(line); }));
    if (line.extras) out_.append(extras_of(line));
    out_.append("}");
  }

  void finish() override { out_.append("]}"); }

 private:
  const Snippet& function_keys(FunctionId id) {
    return context_.functions.get(
        id, id, [&] { return json_fields([&](JsonWriter& json) { query_.write_function(json, id); }); });
  }

  [[nodiscard]] std::string circumstances_of(const ReplayStep& step) const {
    return json_fields([&](JsonWriter& json) {
      if (step.has_start()) json.field("start", wording_of(step.start).json);
      if (step.has_end()) json.field("end", wording_of(step.end).json);
      if (step.site != kNone) query_.write_site(json, step.site);
      if (step.other_caller != kNone) json.field("caller", query_.names().name(step.other_caller));
    });
  }

  static std::string extras_of(const ReplayLine& line) {
    return json_fields([&](JsonWriter& json) {
      const ReplayDetail* detail = line.detail();
      if (line.kind == Kind::kGap) json.field("lost_events", line.extras->lost_events);
      if (line.kind == Kind::kMark) json.field("text", detail->text);
      if (line.kind == Kind::kCounter) {
        json.field("counter", detail->text);
        json.field("value", detail->number);
      }
      if (line.has_end() && detail != nullptr) write_call_values(json, detail->values);
    });
  }

  JsonContext& context_;
  const Query& query_;
  ByteBuffer& out_;
  bool any_line_ = false;
};

}  // namespace

void write_replay(Query& query, SequencerOptions options) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  json.begin_array("threads");
  write_output(std::exchange(out, {}));
  JsonContext context{query};
  options.separator = ",";
  options.make_printer = [&](ThreadId thread, ByteBuffer& text) {
    return std::make_unique<JsonPrinter>(context, thread, text);
  };
  print_threads(query, std::move(options));
  json.end_array();
  write_processes(query, json);
  write_slow_calls(query, json);
  query.finish_json(json, out);
}

}  // namespace calltape
