// What the views say of times that are estimates.
#pragma once

#include <algorithm>
#include <string_view>

#include "tools/calls/call_stream.h"

namespace calltape {

// Firmware always is. Its estimates are of calls whose ends have no event.
inline bool is_timed_exactly(const Catalog& catalog) {
  return std::ranges::all_of(catalog.processes, &Process::exact);
}

inline std::string_view estimate_legend(const Catalog& catalog) {
  return is_timed_exactly(catalog) ? "~ marks an estimate.\n"
                                   : "~ marks an estimate. `calltape record --exact` times every call.\n";
}

}  // namespace calltape
