// The lines of source that the page shows.
//
// A tape may come from anyone and name any file, and the page may be passed on. So only regular files with
// the names of C and C++ sources are read, and only lines of the functions and sites that are asked for are
// kept.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

struct SourceFile {
  std::map<uint32_t, std::string> lines;  // By number. Printable, with spaces for tabs.
  bool changed = false;                   // Since the tape began.
};

struct LineRange {
  uint32_t first = 0;
  uint32_t last = 0;  // 0 if there are no lines.
};

struct Sources {
  std::map<std::string, SourceFile> files;  // By the path in the tape.
  std::vector<LineRange> of_function;       // By id.
  size_t functions_not_found = 0;
  std::string missing_file;  // One that was not found, and is not a library's.
  size_t functions_over_budget = 0;
};

inline constexpr size_t kSourceBudgetBytes = 2'000'000;

// The first functions are served first. A site gets its line if that lies in the file of one of the
// functions. Each of `folders` is tried with ever shorter ends of a path. Then a relative path is looked for
// in the current folder, and in the folder of the function's binary and those above it.
Sources read_sources(const Catalog& catalog, std::span<const FunctionId> functions,
                     std::span<const CallSiteId> sites, std::span<const std::string> folders = {},
                     size_t budget_bytes = kSourceBudgetBytes);

}  // namespace calltape
