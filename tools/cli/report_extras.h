// What `calltape report` shows in place of its table, when asked to.
#pragma once

#include <cstddef>
#include <span>

#include "tools/analysis/statistics.h"
#include "tools/cli/query.h"

namespace calltape {

void show_histograms(const Query& query, std::span<const FunctionStatistics> rows, bool as_json);

// These two read the calls. `top` is the number of stacks or rules, or SIZE_MAX for the usual.
void show_stack_use(Query& query, size_t top, bool as_json);
void show_suggested_rules(Query& query, size_t top, bool as_json);

}  // namespace calltape
