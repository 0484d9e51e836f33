// Perfetto's protobuf trace: one packet sequence of track events. Field numbers are those of its
// protos/perfetto/trace/.
#include <absl/container/flat_hash_map.h>

#include <array>
#include <utility>

#include "tools/export/encoding.h"
#include "tools/export/formats.h"
#include "tools/export/timeline.h"
#include "tools/text/value_text.h"

namespace calltape {
namespace {

constexpr uint32_t kTracePacket = 1;
namespace packet {
constexpr uint32_t kTimestamp = 8, kSequence = 10, kTrackEvent = 11, kInternedData = 12, kFlags = 13,
                   kTrackDescriptor = 60;
constexpr uint32_t kStateCleared = 1, kNeedsState = 2;
}  // namespace packet
namespace event {
constexpr uint32_t kAnnotation = 4, kType = 9, kNameId = 10, kTrack = 11, kCategory = 22, kName = 23,
                   kLocationId = 34, kCounterValue = 44;
constexpr uint32_t kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;
}  // namespace event
namespace track {
constexpr uint32_t kId = 1, kName = 2, kProcess = 3, kThread = 4, kParent = 5, kCounter = 8;
constexpr uint32_t kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6;
}  // namespace track
namespace annotation {
constexpr uint32_t kNameId = 1, kBool = 2, kUnsigned = 3, kSigned = 4, kDouble = 5, kString = 6, kPointer = 7,
                   kField = 11, kElement = 12, kStringId = 17;
}  // namespace annotation
namespace interned {
constexpr uint32_t kEventName = 2, kAnnotationName = 3, kLocation = 4, kAnnotationString = 29;
constexpr uint32_t kId = 1, kText = 2, kFile = 2, kFunction = 3, kLine = 4;
}  // namespace interned

constexpr uint32_t kOnlySequence = 1;
// Many events in a row differ only in the first two bytes of their times.
constexpr unsigned kLowTimeBits = 14;

char* put_bytes(char* at, auto... bytes) {
  ((*at++ = static_cast<char>(bytes)), ...);
  return at;
}

char* put_field(char* at, uint32_t small_tag, uint64_t number) {
  return put_varint(put_bytes(at, small_tag), number);
}

// All of an event's packet up to the size of the event.
char* put_packet_fields(char* at, uint64_t time_ns) {
  return put_bytes(put_field(at, number_tag(packet::kTimestamp), time_ns), number_tag(packet::kSequence),
                   kOnlySequence, number_tag(packet::kFlags), packet::kNeedsState,
                   bytes_tag(packet::kTrackEvent));
}

class Perfetto final : public TimelineFormat {
 public:
  Perfetto(const ExportJob& job, Output& out)
      : job_(job),
        out_(out),
        ids_(job.catalog),
        process_tracks_(job.catalog.processes.size()),
        threads_(job.catalog.threads.size()),
        function_fields_(job.catalog.functions.size()) {
    write_packet(number_field(packet::kFlags, packet::kStateCleared));
  }

  std::string text_fact(const std::string& key, const std::string& text) override {
    const uint64_t id = intern(interned::kAnnotationString, text);
    return bytes_field(event::kAnnotation, named(key) + number_field(annotation::kStringId, id));
  }

  std::string value_fact(const std::string& key, const Value& value) override {
    return bytes_field(event::kAnnotation, named(key) + encoded(value));
  }

  void begin_thread(ThreadId id, int64_t /*time_ns*/) override {
    const Thread& thread = job_.catalog.threads[id];
    const std::string pid = number_field(track::kPid, ids_.pids[thread.process]);
    if (process_tracks_[thread.process] == 0) {
      const std::string name = command_line(job_.catalog.processes[thread.process]);
      process_tracks_[thread.process] =
          add_track(bytes_field(track::kProcess, pid + bytes_field(track::kProcessName, name)));
    }
    threads_[id].track =
        add_track(bytes_field(track::kThread, pid + number_field(track::kTid, ids_.tids[id]) +
                                                  bytes_field(track::kThreadName, printable(thread.name))));
  }

  [[gnu::always_inline]] void begin(ThreadId thread, int64_t time_ns, FunctionId function,
                                    const Snippet& facts) override {
    if (function_fields_[function].empty()) [[unlikely]] {
      add_function(function);
    }
    write_call_event(track_at(threads_[thread], threads_[thread].depth++), time_ns, event::kBegin,
                     function_fields_[function], facts);
  }

  [[gnu::always_inline]] void end(ThreadId thread, int64_t time_ns, const Snippet& facts) override {
    write_call_event(track_at(threads_[thread], --threads_[thread].depth), time_ns, event::kEnd, facts);
  }

  void instant(ThreadId thread, int64_t time_ns, std::string_view kind, const std::string& text) override {
    if (thread == kNone && tape_track_ == 0) tape_track_ = add_track(bytes_field(track::kName, "calltape"));
    write_event(thread == kNone ? tape_track_ : threads_[thread].track, time_ns, event::kInstant,
                bytes_field(event::kCategory, kind), bytes_field(event::kName, text));
  }

  void counter(ThreadId thread, int64_t time_ns, const std::string& name, double value) override {
    const uint64_t parent = process_tracks_[job_.catalog.threads[thread].process];
    uint64_t& id = counter_tracks_[{parent, name}];
    if (id == 0) {
      id = add_track(bytes_field(track::kName, name) + number_field(track::kParent, parent) +
                     bytes_field(track::kCounter, ""));
    }
    write_event(id, time_ns, event::kCounter, double_field(event::kCounterValue, value));
  }

  void add_time_off_cpu(ThreadId thread, TimeRange calls) override {
    uint64_t id = 0;
    job_.for_each_span_off_cpu(thread, calls, [&](const OffCpuSpan& span) {
      if (id == 0)
        id = add_track(bytes_field(track::kName, "off the CPU") +
                       number_field(track::kParent, threads_[thread].track));
      write_event(id, span.from_ns, event::kBegin, bytes_field(event::kName, name_of(span.state)));
      write_event(id, span.to_ns, event::kEnd);
    });
  }

 private:
  struct ThreadTracks {
    uint64_t track = 0;
    uint32_t depth = 0;
    std::vector<uint64_t> deeper_tracks;
  };

  uint64_t track_at(ThreadTracks& thread, uint32_t depth) {
    return depth < kLevelsOfPerfettoTrack ? thread.track : deeper_track(thread, depth);
  }

  [[gnu::noinline]] uint64_t deeper_track(ThreadTracks& thread, uint32_t depth) {
    const size_t index = depth / kLevelsOfPerfettoTrack - 1;
    if (index == thread.deeper_tracks.size()) {
      const std::string name = fmt::format("calls from level {}", depth + 1);
      thread.deeper_tracks.push_back(
          add_track(bytes_field(track::kName, name) + number_field(track::kParent, thread.track)));
    }
    return thread.deeper_tracks[index];
  }

  void write_event(uint64_t track, uint64_t time_ns, uint32_t type, const auto&... fields) {
    // Each tag here, the type, the sequence and the flags take one byte.
    const size_t event_size = ((3 + varint_size(track)) + ... + fields.size());
    const size_t packet_size = 6 + varint_size(time_ns) + varint_size(event_size) + event_size;
    char* at = put_field(out_.room(1 + kMostVarintBytes + packet_size), bytes_tag(kTracePacket), packet_size);
    at = put_varint(put_packet_fields(at, time_ns), event_size);
    at = put_field(put_field(at, number_tag(event::kType), type), number_tag(event::kTrack), track);
    ((at = put(at, fields)), ...);
    out_.advance(at);
  }

  // The same, but quick where the time is close to the last one and each other number takes one byte.
  [[gnu::always_inline]] void write_call_event(uint64_t track, uint64_t time_ns, uint32_t type,
                                               const auto&... fields) {
    const size_t packet_size = packet_fields_.size() + (5 + ... + fields.size());
    if (time_ns >> kLowTimeBits != high_time_ || (packet_size | track) >= 0x80) [[unlikely]] {
      write_unusual_event(track, time_ns, type, fields...);
      return;
    }
    char* const start = out_.room(2 + packet_size);
    char* at = put(put_bytes(start, bytes_tag(kTracePacket), packet_size), packet_fields_);
    put_bytes(start + 3, time_ns | 0x80U, time_ns >> 7U | 0x80U);
    at = put_bytes(at, start + 1 + packet_size - at, number_tag(event::kType), type,
                   number_tag(event::kTrack), track);
    ((at = put(at, fields)), ...);
    out_.advance(at);
  }

  [[gnu::noinline]] void write_unusual_event(uint64_t track, uint64_t time_ns, uint32_t type,
                                             const auto&... fields) {
    write_event(track, time_ns, type, fields...);
    if (time_ns >> kLowTimeBits == high_time_ || time_ns >> kLowTimeBits == 0) return;
    high_time_ = time_ns >> kLowTimeBits;
    std::array<char, 2 * kMostVarintBytes> bytes;
    packet_fields_ = Snippet(std::string(bytes.data(), put_packet_fields(bytes.data(), time_ns)));
  }

  void write_packet(const std::string& fields) {
    out_.write(bytes_field(kTracePacket, number_field(packet::kSequence, kOnlySequence) + fields));
  }

  uint64_t add_track(const std::string& fields) {
    write_packet(bytes_field(packet::kTrackDescriptor, number_field(track::kId, ++last_track_) + fields));
    return last_track_;
  }

  void write_interned(uint32_t table, uint64_t id, const std::string& fields) {
    write_packet(
        bytes_field(packet::kInternedData, bytes_field(table, number_field(interned::kId, id) + fields)));
  }

  uint64_t intern(uint32_t table, const std::string& text) {
    const auto [entry, added] = interned_.try_emplace({table, text}, interned_.size() + 1);
    if (added) write_interned(table, entry->second, bytes_field(interned::kText, text));
    return entry->second;
  }

  [[gnu::noinline]] void add_function(FunctionId id) {
    const uint64_t name = intern(interned::kEventName, job_.names.label(id));
    function_fields_[id] = Snippet(number_field(event::kNameId, name));
    const Function& function = job_.catalog.functions[id];
    if (function.file.empty()) return;
    write_interned(interned::kLocation, id + 1,
                   bytes_field(interned::kFile, printable(function.file)) +
                       bytes_field(interned::kFunction, printable(function.name)) +
                       number_field(interned::kLine, function.line));
    function_fields_[id] = Snippet(function_fields_[id].bytes() + number_field(event::kLocationId, id + 1));
  }

  std::string named(const std::string& name) {
    return number_field(annotation::kNameId, intern(interned::kAnnotationName, name));
  }

  std::string encoded(const Value& value) {
    if (!value.enumerator.empty()) return bytes_field(annotation::kString, value_text(value));
    switch (value.kind) {
      case Value::Kind::kSigned:
        return number_field(annotation::kSigned, value.bits);
      case Value::Kind::kUnsigned:
        // Perfetto keeps signed numbers only.
        if (value.bits > INT64_MAX) break;
        return number_field(annotation::kUnsigned, value.bits);
      case Value::Kind::kBool:
        return number_field(annotation::kBool, value.bits != 0 ? 1 : 0);
      case Value::Kind::kFloat:
        return double_field(annotation::kDouble, value.real);
      case Value::Kind::kPointer:
        return number_field(annotation::kPointer, value.bits);
      case Value::Kind::kText:
        return bytes_field(annotation::kString, bare_text(value));
      case Value::Kind::kStruct:
        if (value.fields.empty()) break;
        return encoded_fields(value.fields);
      case Value::Kind::kChar:
      case Value::Kind::kUnavailable:
        break;
    }
    return bytes_field(annotation::kString, value_text(value));
  }

  std::string encoded_fields(const std::vector<Value>& fields) {
    const bool array = is_array(fields);
    std::string bytes;
    for (size_t i = 0; i < fields.size(); ++i) {
      bytes += array ? bytes_field(annotation::kElement, encoded(fields[i]))
                     : bytes_field(annotation::kField, named(key_of(fields, i)) + encoded(fields[i]));
    }
    return bytes;
  }

  const ExportJob& job_;
  Output& out_;
  UniqueIds ids_;
  uint64_t last_track_ = 0;
  uint64_t tape_track_ = 0;
  std::vector<uint64_t> process_tracks_;
  std::vector<ThreadTracks> threads_;
  std::vector<Snippet> function_fields_;
  uint64_t high_time_ = UINT64_MAX;
  Snippet packet_fields_;  // Of a time with those high bits.
  absl::flat_hash_map<std::pair<uint64_t, std::string>, uint64_t> counter_tracks_;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, uint64_t> interned_;
};

}  // namespace

void write_perfetto(const ExportJob& job, Output& out) {
  Perfetto format(job, out);
  write_timeline(job, format, {"Perfetto in a browser", 4'000'000});
}

}  // namespace calltape
