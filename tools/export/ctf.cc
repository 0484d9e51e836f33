// CTF 1.8. Calls have the names and context fields of LTTng-UST's function events, from which Trace Compass
// draws its flame chart. That knows functions by address, so each gets a number, and a table names those.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "tools/export/context_switches.h"
#include "tools/export/destination.h"
#include "tools/export/encoding.h"
#include "tools/export/formats.h"
#include "tools/export/timeline.h"
#include "tools/text/value_text.h"

namespace calltape {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFirstLine = "/* CTF 1.8 */ /* Written by calltape. */";
constexpr const char* kMetadata = R"(
typealias integer {{ size = 8; align = 8; signed = false; }} := uint8_t;
typealias integer {{ size = 32; align = 8; signed = false; }} := uint32_t;
typealias integer {{ size = 64; align = 8; signed = false; }} := uint64_t;

trace {{
  major = 1;
  minor = 8;
  byte_order = le;
  packet.header := struct {{ uint32_t magic; uint32_t stream_id; }};
}};

env {{
  domain = "ust";
  tracer_name = "calltape";
  command = {command};
}};

clock {{
  name = tape;
  freq = 1000000000;
  offset_s = {seconds};
  offset = {nanoseconds};
  absolute = true;
}};

typealias integer {{ size = 64; align = 8; signed = false; map = clock.tape.value; }} := tape_time;

stream {{
  id = 0;
  packet.context := struct {{
    tape_time timestamp_begin;
    tape_time timestamp_end;
    uint64_t content_size;
    uint64_t packet_size;
  }};
  event.header := struct {{ uint8_t id; tape_time timestamp; }};
  event.context := struct {{ uint32_t _vpid; uint32_t _vtid; string _procname; }};
}};

event {{
  name = "lttng_ust_cyg_profile_fast:func_entry";
  id = 0;
  stream_id = 0;
  fields := struct {{
    integer {{ size = 32; align = 8; signed = false; base = 16; }} _addr;
    string _name;
    string _facts;
  }};
}};

event {{
  name = "lttng_ust_cyg_profile_fast:func_exit";
  id = 1;
  stream_id = 0;
  fields := struct {{ string _facts; }};
}};

event {{
  name = "calltape:note";
  id = 2;
  stream_id = 0;
  fields := struct {{ string _kind; string _text; }};
}};

event {{
  name = "calltape:counter";
  id = 3;
  stream_id = 0;
  fields := struct {{
    string _name;
    floating_point {{ exp_dig = 11; mant_dig = 53; align = 8; }} _value;
  }};
}};

stream {{
  id = 1;
  packet.context := struct {{
    tape_time timestamp_begin;
    tape_time timestamp_end;
    uint64_t content_size;
    uint64_t packet_size;
    uint32_t cpu_id;
  }};
  event.header := struct {{ uint8_t id; tape_time timestamp; }};
}};

event {{
  name = "sched_switch";
  id = 4;
  stream_id = 1;
  fields := struct {{
    string _prev_comm;
    uint32_t _prev_tid;
    uint32_t _prev_prio;
    uint64_t _prev_state;
    string _next_comm;
    uint32_t _next_tid;
    uint32_t _next_prio;
  }};
}};
)";

enum class EventId : uint8_t { kEntry, kExit, kNote, kCounter, kSwitch };

constexpr uint32_t kMagic = 0xc1fc1fc1;
constexpr size_t kPacketHeaderBytes = 40;
constexpr size_t kPacketBytes = size_t{128} * 1024;
constexpr size_t kMostHeldBytes = size_t{16} << 20U;  // Of whole packets, in all streams.
constexpr std::string_view kSeparator = "; ";         // After each fact.
constexpr std::string_view kStreamPrefix = "stream_";
// Readers take each file beside the metadata for a stream, so the table has a folder of its own.
constexpr const char* kNamesFolder = "names";
constexpr const char* kNamesFile = "names/functions.txt";

uint32_t address_of(FunctionId function) { return (function + 1) * 16; }

// For an empty string, babeltrace2 2.0 prints that of an earlier event.
constexpr std::string_view kEmpty = "-";

std::string terminated(std::string_view text) { return std::string(text.empty() ? kEmpty : text) + '\0'; }

class Ctf final : public TimelineFormat {
 public:
  Ctf(const ExportJob& job, fs::path folder, std::string shown_as)
      : job_(job),
        folder_(std::move(folder)),
        shown_as_(std::move(shown_as)),
        ids_(job.catalog),
        threads_(job.catalog.threads.size()),
        function_fields_(job.catalog.functions.size()) {}

  std::string text_fact(const std::string& key, const std::string& text) override {
    return (key + '=' + text).append(kSeparator);
  }

  std::string value_fact(const std::string& key, const Value& value) override {
    return text_fact(key, value_text(value));
  }

  void begin_thread(ThreadId id, int64_t time_ns) override {
    const Thread& thread = job_.catalog.threads[id];
    threads_[id] = stream_from(time_ns);
    streams_[threads_[id]].context =
        Snippet(little_endian(ids_.pids[thread.process], ids_.tids[id]) + terminated(printable(thread.name)));
  }

  void end_thread(ThreadId id) override {
    idle_streams_.emplace(streams_[threads_[id]].last_ns, threads_[id]);
  }

  [[gnu::always_inline]] void begin(ThreadId thread, int64_t time_ns, FunctionId function,
                                    const Snippet& facts) override {
    Snippet& fields = function_fields_[function];
    if (fields.empty()) [[unlikely]] {
      fields = Snippet(little_endian(address_of(function)) + terminated(job_.names.label(function)));
    }
    write_call_event(thread, EventId::kEntry, time_ns, fields, facts);
  }

  [[gnu::always_inline]] void end(ThreadId thread, int64_t time_ns, const Snippet& facts) override {
    write_call_event(thread, EventId::kExit, time_ns, std::string_view(), facts);
  }

  void instant(ThreadId thread, int64_t time_ns, std::string_view kind, const std::string& text) override {
    if (thread == kNone && tape_stream_ == kNone) {
      tape_stream_ = stream_from(time_ns);
      streams_[tape_stream_].context =
          Snippet(little_endian(uint32_t{0}, uint32_t{0}) + terminated("calltape"));
    }
    write_event(thread == kNone ? tape_stream_ : threads_[thread], EventId::kNote, time_ns,
                terminated(kind) + terminated(text));
  }

  void counter(ThreadId thread, int64_t time_ns, const std::string& name, double value) override {
    write_event(threads_[thread], EventId::kCounter, time_ns, terminated(name) + little_endian(value));
  }

  void add_time_off_cpu(ThreadId thread, TimeRange /*calls*/) override { shown_threads_.push_back(thread); }

  // Returns the bytes written.
  uint64_t finish() {
    write_switches();
    for (uint32_t stream = 0; stream < streams_.size(); ++stream) write_held(stream);
    constexpr int64_t kSecond = 1'000'000'000;
    const int64_t start_ns = std::max<int64_t>(job_.catalog.start_unix_ns, 0);
    append("metadata",
           std::string(kFirstLine) + '\n' +
               fmt::format(fmt::runtime(kMetadata), fmt::arg("command", literal(command_line(job_.catalog))),
                           fmt::arg("seconds", start_ns / kSecond),
                           fmt::arg("nanoseconds", start_ns % kSecond)));
    std::string table;
    for (FunctionId id = 0; id < function_fields_.size(); ++id) {
      if (!function_fields_[id].empty())
        table += fmt::format("{:016x} T {}\n", address_of(id), job_.names.label(id));
    }
    fs::create_directory(folder_ / kNamesFolder, folder_);
    append(kNamesFile, table);
    writer_.wait();
    return bytes_written_;
  }

 private:
  // Time never runs backwards in a stream, so it serves one thread at a time.
  struct Stream {
    Snippet context;
    ByteBuffer held;  // Whole packets, and then room for the header and the events of an open one.
    size_t packet_start = 0;
    size_t packet_limit = 0;  // 0 if none is open.
    int64_t first_ns = 0;
    int64_t last_ns = 0;
    std::optional<uint32_t> cpu;  // Set in a stream of switches.

    [[nodiscard]] size_t header_bytes() const { return kPacketHeaderBytes + (cpu ? sizeof *cpu : 0); }
  };

  // The fields are those of LTTng's kernel event. No priority is known.
  void write_switches() {
    constexpr uint64_t kRunnable = 0;
    constexpr uint64_t kSleeping = 1;
    const auto task = [this](ThreadId id) {
      return id == kNone ? terminated("other") + little_endian(uint32_t{0}, uint32_t{0})
                         : terminated(printable(job_.catalog.threads[id].name)) +
                               little_endian(ids_.tids[id], uint32_t{0});
    };
    std::map<uint32_t, uint32_t> cpu_streams;
    for_each_context_switch(
        job_.schedule, shown_threads_, job_.filters.range, [&](const ContextSwitch& change) {
          const auto [entry, added] = cpu_streams.try_emplace(change.cpu, streams_.size());
          if (added) streams_.emplace_back().cpu = change.cpu;
          write_event(
              entry->second, EventId::kSwitch, change.time_ns,
              task(change.from) + little_endian(change.blocks ? kSleeping : kRunnable) + task(change.to));
        });
  }

  // Readers keep all streams open, so a thread takes over the stream of one that has ended.
  uint32_t stream_from(int64_t time_ns) {
    if (!idle_streams_.empty() && idle_streams_.begin()->first <= time_ns)
      return idle_streams_.extract(idle_streams_.begin()).mapped();
    streams_.emplace_back();
    return streams_.size() - 1;
  }

  // Returns where the event's fields go.
  [[gnu::always_inline]] char* start_event(uint32_t id, EventId event, int64_t time_ns, size_t field_bytes) {
    Stream& stream = streams_[id];
    const size_t bytes = sizeof event + sizeof time_ns + stream.context.size() + field_bytes;
    if (stream.held.size() + bytes > stream.packet_limit) [[unlikely]]
      begin_packet(id, time_ns);
    const int64_t last_ns = stream.last_ns = std::max(stream.last_ns, time_ns);
    char* at = stream.held.room(bytes);
    stream.held.advance(at + bytes);
    return put(put_little_endian(put_little_endian(at, event), last_ns), stream.context);
  }

  [[gnu::noinline]] void begin_packet(uint32_t id, int64_t time_ns) {
    Stream& stream = streams_[id];
    end_packet(stream);
    if (stream.held.size() >= std::min(BackgroundWriter::kBlockBytes, kMostHeldBytes / streams_.size()))
      write_held(id);
    stream.first_ns = std::max(stream.last_ns, time_ns);
    stream.packet_start = stream.held.size();
    stream.packet_limit = stream.packet_start + kPacketBytes;
    stream.held.advance(stream.held.room(stream.header_bytes()) + stream.header_bytes());
  }

  void write_event(uint32_t stream, EventId event, int64_t time_ns, std::string_view fields) {
    put(start_event(stream, event, time_ns, fields.size()), fields);
  }

  [[gnu::always_inline]] void write_call_event(ThreadId thread, EventId event, int64_t time_ns,
                                               const auto& fields, const Snippet& facts) {
    // The last separator gives way to the end of the string. It is written all the same, into spare room.
    const size_t fact_bytes = facts.empty() ? kEmpty.size() : facts.size() - kSeparator.size();
    char* at = put(start_event(threads_[thread], event, time_ns, fields.size() + fact_bytes + 1), fields);
    facts.empty() ? put(at, kEmpty) : put(at, facts);
    at[fact_bytes] = '\0';
  }

  static void end_packet(Stream& stream) {
    if (std::exchange(stream.packet_limit, 0) == 0) return;
    const uint64_t bits = (stream.held.size() - stream.packet_start) * 8;
    put(stream.held.data() + stream.packet_start,
        little_endian(kMagic, uint32_t{stream.cpu ? 1U : 0U}, stream.first_ns, stream.last_ns, bits, bits) +
            (stream.cpu ? little_endian(*stream.cpu) : ""));
  }

  void write_held(uint32_t id) {
    end_packet(streams_[id]);
    if (streams_[id].held.size() != 0) append(fmt::format("{}{}", kStreamPrefix, id), streams_[id].held);
  }

  void append(const fs::path& name, std::string_view text) {
    ByteBuffer bytes;
    bytes.append(text);
    append(name, bytes);
  }

  // No file stays open, since there may be more threads than descriptors. It is created on this thread, where
  // the handler of a signal that removes the folder runs too.
  void append(const fs::path& name, ByteBuffer& bytes) {
    bytes_written_ += bytes.size();
    writer_.write(bytes,
                  [file = std::make_shared<AppendedFile>(folder_ / name, shown_as_)](std::string_view all) {
                    file->write(all);
                    file->close();
                  });
  }

  const ExportJob& job_;
  fs::path folder_;
  std::string shown_as_;
  UniqueIds ids_;
  std::vector<Stream> streams_;
  std::multimap<int64_t, uint32_t> idle_streams_;  // By their last time.
  std::vector<uint32_t> threads_;                  // Their streams.
  std::vector<ThreadId> shown_threads_;
  uint32_t tape_stream_ = kNone;
  std::vector<Snippet> function_fields_;
  uint64_t bytes_written_ = 0;
  BackgroundWriter writer_;
};

bool holds_only_an_export(const fs::path& folder) {
  std::string line;
  std::getline(std::ifstream(folder / "metadata"), line);
  return std::ranges::all_of(fs::recursive_directory_iterator(folder), [&](const fs::directory_entry& entry) {
    const std::string name = entry.path().lexically_relative(folder);
    const bool stream = name.starts_with(kStreamPrefix) &&
                        name.find_first_not_of("0123456789", kStreamPrefix.size()) == std::string::npos;
    return line == kFirstLine && (stream || name == "metadata" || name == kNamesFolder || name == kNamesFile);
  });
}

}  // namespace

uint64_t write_ctf(const ExportJob& job, const std::string& folder) {
  if (fs::is_directory(folder) && !holds_only_an_export(folder))
    throw std::runtime_error(
        fmt::format("the folder {} holds other files: name a new or an empty one", folder));
  Destination destination(folder, Destination::Kind::kFolder);
  Ctf format(job, destination.path(), folder);
  write_timeline(job, format, {});
  const uint64_t bytes = format.finish();
  destination.commit();
  return bytes;
}

}  // namespace calltape
