// The functions that a command is asked about, as opposed to those that its filters keep.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "tools/views/query.h"

namespace calltape {

// Matches as --function does. Throws, with near names, if nothing matches.
inline std::vector<FunctionId> functions_named(const Query& query, const std::string& pattern) {
  FilterOptions options;
  options.functions = {pattern};
  const Selection selection(query.catalog(), query.names(), options, Untraced::kAll);
  std::vector<FunctionId> functions;
  for (FunctionId id = 0; id < query.catalog().functions.size(); ++id) {
    if (selection.is_root(id)) functions.push_back(id);
  }
  if (!functions.empty()) return functions;
  const std::string complaint = selection.complaints().front();
  throw std::runtime_error(complaint.substr(complaint.find('\'')));  // Without the name of the filter.
}

}  // namespace calltape
