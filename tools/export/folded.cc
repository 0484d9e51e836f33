// Folded stacks, for flame graph tools: `main;parse;next 1200` gives a path's self time in nanoseconds.
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "tools/export/call_tree.h"
#include "tools/export/formats.h"

namespace calltape {

void write_folded(const ExportJob& job, Output& out) {
  CallTree tree(job.catalog);
  job.read(tree);
  const std::vector<CallTreeNode> nodes = tree.finish();
  std::ranges::for_each(tree.notes(), job.warn);

  std::vector<std::string> names(job.catalog.functions.size());
  std::vector<std::string_view> path;
  for (uint32_t last = 1; last < nodes.size(); ++last) {
    const FunctionId function = nodes[last].function;
    if (function != kNone && names[function].empty())
      names[function] = absl::StrReplaceAll(job.names.label(function), {{";", "\\x3b"}});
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
