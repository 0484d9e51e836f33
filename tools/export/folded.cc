// Folded stacks, for flame graph tools: `main;parse;next 1200` gives a path's CPU or self time in
// nanoseconds.
#include <absl/strings/str_replace.h>

#include "tools/export/formats.h"
#include "tools/export/profiles.h"

namespace calltape {
namespace {

// A semicolon would end the frame, and a number after a space would pass for a second column.
std::string frame_name(const std::string& label) {
  std::string name = absl::StrReplaceAll(label, {{";", "\\x3b"}});
  const size_t last = name.find_last_not_of("0123456789.");
  if (last != std::string::npos && name[last] == ' ') name.replace(last, 1, "\\x20");
  return name;
}

}  // namespace

void write_folded(const ExportJob& job, Output& out) {
  const TreeProfile profile(job);
  const std::vector<CallTreeNode>& nodes = profile.nodes;
  if (!profile.by_cpu) advise_on_size(job, nodes);
  if (!profile.by_cpu && !profile.estimate_note.empty()) job.warn(profile.estimate_note);

  std::vector<std::string> names(job.catalog.functions.size());
  std::vector<std::string_view> path;
  for (uint32_t last = 1; last < nodes.size(); ++last) {
    const FunctionId function = nodes[last].function;
    if (function != kNone && names[function].empty()) names[function] = frame_name(job.names.label(function));
    const int64_t time_ns = profile.by_cpu ? nodes[last].cpu_ns : nodes[last].self_ns;
    if (time_ns <= 0) continue;
    path.clear();
    for (uint32_t node = last; node != CallTree::kRoot; node = nodes[node].parent) {
      const FunctionId id = nodes[node].function;
      path.push_back(id == kNone ? std::string_view(kCutPathsName) : names[id]);
    }
    for (size_t level = path.size(); level-- > 0;) {
      out.write(path[level]);
      out.write(level == 0 ? " " : ";");
    }
    out.print("{}\n", time_ns);
  }
}

}  // namespace calltape
