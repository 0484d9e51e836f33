// What a format is given. A format is a function `void write_x(const ExportJob& job, Output& out)`, which
// throws std::runtime_error, with a message for the user, if it cannot be written.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/analysis/display_names.h"
#include "tools/analysis/selection.h"
#include "tools/calls/call_stream.h"
#include "tools/export/output.h"

namespace calltape {

struct ExportJob {
  // The command prints its problems. A format that has a place for them puts them in the file too.
  const Catalog& catalog;
  const DisplayNames& names;
  const FilterOptions& filters;
  std::vector<std::string> tapes;  // Their paths.
  // Streams the calls that pass the filters. It may be called again.
  std::function<void(CallSink&)> read;
  // Tells the user one sentence.
  std::function<void(std::string_view)> warn;
};

}  // namespace calltape
