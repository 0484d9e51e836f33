// Callgrind's profile format, for KCachegrind and callgrind_annotate. The one event is wall time.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <span>

#include "tools/export/encoding.h"
#include "tools/export/formats.h"
#include "tools/export/profiles.h"

namespace calltape {
namespace {

constexpr const char* kUnknown = "???";

// Writes `(7) name` the first time, and `(7)` from then on.
class NameTable {
 public:
  std::string operator()(const std::string& name) {
    const auto [entry, added] = ids_.try_emplace(name, ids_.size() + 1);
    return added ? fmt::format("({}) {}", entry->second, name) : fmt::format("({})", entry->second);
  }

 private:
  absl::flat_hash_map<std::string, size_t> ids_;
};

class Callgrind {
 public:
  Callgrind(const ExportJob& job, Output& out) : job_(job), out_(out) {}

  // kNone stands for callers that are not known.
  void write_function(FunctionId id, int64_t self_ns, std::span<const Edge> calls) {
    const Place place = place_of(id);
    out_.print("\nob={}\nfl={}\nfn={}\n{} {}\n", objects_(place.object), files_(place.file),
               names_(place.name), place.line, self_ns);
    for (const Edge& edge : calls) {
      const Place callee = place_of(edge.callee);
      if (callee.object != place.object) out_.print("cob={}\n", objects_(callee.object));
      if (callee.file != place.file) out_.print("cfi={}\n", files_(callee.file));
      // A call that began before the tape is one call. With a count of 0, callgrind_annotate would give its
      // time to the caller.
      out_.print("cfn={}\ncalls={} {}\n{} {}\n", names_(callee.name), std::max<uint64_t>(edge.calls, 1),
                 callee.line, line_of(edge, place), edge.time.ns);
    }
  }

 private:
  struct Place {
    std::string name = kNoCallerName;
    std::string file = kUnknown;
    std::string object = kUnknown;
    uint32_t line = 0;
  };

  [[nodiscard]] Place place_of(FunctionId id) const {
    Place place;
    if (id == kNone) return place;
    const Function& function = job_.catalog.functions[id];
    place.name = job_.names.label(id);
    if (!function.file.empty()) place.file = printable(function.file);
    if (function.module != kNone && !job_.catalog.modules[function.module].path.empty())
      place.object = printable(job_.catalog.modules[function.module].path);
    place.line = function.line;
    return place;
  }

  // A tape has lines only for calls through pointers. The others go to the caller's first line.
  [[nodiscard]] uint32_t line_of(const Edge& edge, const Place& caller) const {
    if (edge.site == kNone) return caller.line;
    const CallSite& site = job_.catalog.call_sites[edge.site];
    return printable(site.file) == caller.file ? site.line : caller.line;
  }

  const ExportJob& job_;
  Output& out_;
  NameTable objects_;
  NameTable files_;
  NameTable names_;
};

}  // namespace

void write_callgrind(const ExportJob& job, Output& out) {
  const GraphProfile profile(job);
  out.print("# callgrind format\nversion: 1\ncreator: calltape\n");
  if (const std::string command = command_line(job.catalog); !command.empty())
    out.print("cmd: {}\n", command);
  for (const std::string& note : profile.notes) out.print("desc: Problem: {}\n", note);
  if (!profile.estimate_note.empty()) out.print("desc: Times: {}\n", profile.estimate_note);
  TimeSum all;
  for (const FunctionStatistics& function : profile.functions) all.add(function.self);
  out.print("positions: line\nevent: ns : Wall time in nanoseconds\nevents: ns\nsummary: {}\n", all.ns);

  Callgrind callgrind(job, out);
  const auto calls_of = [&](FunctionId id) {
    return std::span<const Edge>(std::ranges::equal_range(profile.edges, id, {}, &Edge::caller));
  };
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const FunctionStatistics& function = profile.functions[id];
    if (function.function != kNone || !calls_of(id).empty())
      callgrind.write_function(id, function.self.ns, calls_of(id));
  }
  callgrind.write_function(kNone, 0, calls_of(kNone));
}

}  // namespace calltape
