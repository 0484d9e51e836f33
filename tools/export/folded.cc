// Folded stacks, for flame graph tools: `main;parse;next 1200` gives a path's self time in nanoseconds.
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
  if (!profile.estimate_note.empty()) job.warn(profile.estimate_note);

  std::vector<std::string> names(job.catalog.functions.size());
  std::vector<std::string_view> path;
  for (uint32_t last = 1; last < nodes.size(); ++last) {
    const FunctionId function = nodes[last].function;
    if (function != kNone && names[function].empty()) names[function] = frame_name(job.names.label(function));
    if (nodes[last].self_ns <= 0) continue;
    path.clear();
    for (uint32_t node = last; node != CallTree::kRoot; node = nodes[node].parent) {
      const FunctionId id = nodes[node].function;
      path.push_back(id == kNone ? std::string_view(kCutPathsName) : names[id]);
    }
    for (size_t level = path.size(); level-- > 0;) {
      out.write(path[level]);
      out.write(level == 0 ? " " : ";");
    }
    out.print("{}\n", nodes[last].self_ns);
  }
}

}  // namespace calltape
