// pprof's gzipped protobuf: a sample for each call path. Field numbers are those of its profile.proto.
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "tools/export/encoding.h"
#include "tools/export/formats.h"
#include "tools/export/profiles.h"

namespace calltape {
namespace {

namespace profile {
constexpr uint32_t kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5, kString = 6,
                   kStart = 9, kDuration = 10, kComment = 13, kDefaultType = 14;
}  // namespace profile
constexpr uint32_t kId = 1;
constexpr uint32_t kTypeName = 1, kTypeUnit = 2;
constexpr uint32_t kSampleLocations = 1, kSampleValue = 2;
constexpr uint32_t kMappingFile = 5, kHasFunctions = 7, kHasFiles = 8, kHasLines = 9;
constexpr uint32_t kLocationMapping = 2, kLocationLine = 4;
constexpr uint32_t kLineFunction = 1, kLineNumber = 2;
constexpr uint32_t kFunctionName = 2, kFunctionFile = 4, kFunctionLine = 5;

constexpr uint64_t kOnlyMapping = 1;

class Gzip {
 public:
  explicit Gzip(Output& out) : out_(out) {
    constexpr int kGzipHeader = 16;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kGzipHeader, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK)
      throw std::bad_alloc();
  }
  ~Gzip() { deflateEnd(&stream_); }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

  void write(std::string_view bytes, int flush = Z_NO_FLUSH) {
    constexpr size_t kRoom = size_t{64} * 1024;
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = bytes.size();
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(out_.room(kRoom));
      stream_.avail_out = kRoom;
      deflate(&stream_, flush);
      out_.advance(reinterpret_cast<char*>(stream_.next_out));
    } while (stream_.avail_out == 0);
  }
  void finish() { write({}, Z_FINISH); }

 private:
  Output& out_;
  z_stream stream_{};
};

class Pprof {
 public:
  Pprof(const ExportJob& job, Output& out)
      : job_(job), out_(out), locations_(job.catalog.functions.size() + 1) {
    add_string("");
  }

  void write(const TreeProfile& tree) {
    // Without a field that says otherwise, the last type is the default.
    add_type("calls", "count");
    add_type("wall", "nanoseconds");
    if (job_.catalog.sampling.has_samples) {
      add_type("cpu", "nanoseconds");
      out_.write(number_field(profile::kDefaultType, add_string(tree.by_cpu ? "cpu" : "wall")));
    }
    // The flags keep pprof from looking for the binary.
    const auto main = std::ranges::find(job_.catalog.modules, true, &Module::executable);
    const uint64_t path = add_string(main == job_.catalog.modules.end() ? "" : printable(main->path));
    out_.write(bytes_field(profile::kMapping, number_field(kId, kOnlyMapping) +
                                                  number_field(kMappingFile, path) +
                                                  number_field(kHasFunctions, 1) +
                                                  number_field(kHasFiles, 1) + number_field(kHasLines, 1)));
    add_times();
    for (const std::string& note : tree.notes) add_comment(note);
    if (!tree.estimate_note.empty()) add_comment(tree.estimate_note);
    for (uint32_t node = 1; node < tree.nodes.size(); ++node) add_sample(tree.nodes, node);
  }

 private:
  uint64_t add_string(std::string_view text) {
    out_.write(bytes_field(profile::kString, text));
    return strings_++;
  }

  void add_type(std::string_view name, std::string_view unit) {
    const std::string name_field = number_field(kTypeName, add_string(name));
    out_.write(bytes_field(profile::kSampleType, name_field + number_field(kTypeUnit, add_string(unit))));
  }

  void add_comment(std::string_view text) { out_.write(number_field(profile::kComment, add_string(text))); }

  void add_times() {
    const int64_t to_ns = std::min(job_.catalog.duration_ns, job_.filters.range.to_ns);
    const int64_t from_ns = std::min(std::max<int64_t>(job_.filters.range.from_ns, 0), to_ns);
    out_.write(number_field(profile::kStart, static_cast<uint64_t>(job_.catalog.start_unix_ns) + from_ns));
    out_.write(number_field(profile::kDuration, to_ns - from_ns));
  }

  // A function and its location have the same id.
  uint64_t location_of(FunctionId function) {
    uint32_t& id = function == kNone ? locations_.back() : locations_[function];
    if (id != 0) return id;
    id = ++last_location_;
    const Function none;
    const Function& source = function == kNone ? none : job_.catalog.functions[function];
    const uint64_t name = add_string(function == kNone ? kCutPathsName : job_.names.label(function));
    const uint64_t file = add_string(printable(source.file));
    out_.write(bytes_field(profile::kFunction, number_field(kId, id) + number_field(kFunctionName, name) +
                                                   number_field(kFunctionFile, file) +
                                                   number_field(kFunctionLine, source.line)));
    const std::string line = number_field(kLineFunction, id) + number_field(kLineNumber, source.line);
    out_.write(bytes_field(profile::kLocation, number_field(kId, id) +
                                                   number_field(kLocationMapping, kOnlyMapping) +
                                                   bytes_field(kLocationLine, line)));
    return id;
  }

  void add_sample(const std::vector<CallTreeNode>& nodes, uint32_t last) {
    if (nodes[last].calls == 0 && nodes[last].self_ns == 0 && nodes[last].cpu_ns == 0) return;
    const std::string cpu =
        job_.catalog.sampling.has_samples ? number_field(kSampleValue, nodes[last].cpu_ns) : "";
    path_.clear();
    for (uint32_t node = last; node != CallTree::kRoot; node = nodes[node].parent)
      append_varint(path_, location_of(nodes[node].function));
    out_.write(bytes_field(profile::kSample, bytes_field(kSampleLocations, path_) +
                                                 number_field(kSampleValue, nodes[last].calls) +
                                                 number_field(kSampleValue, nodes[last].self_ns) + cpu));
  }

  const ExportJob& job_;
  Output& out_;
  std::vector<uint32_t> locations_;  // By function. The last is for paths that were left out.
  uint32_t last_location_ = 0;
  uint64_t strings_ = 0;
  std::string path_;
};

}  // namespace

void write_pprof(const ExportJob& job, Output& out) {
  const TreeProfile tree(job);
  advise_on_size(job, tree.nodes);
  Gzip gzip(out);
  Output plain([&gzip](std::string_view bytes) { gzip.write(bytes); });
  Pprof(job, plain).write(tree);
  plain.flush();
  gzip.finish();
}

}  // namespace calltape
