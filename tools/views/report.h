// The parts of `calltape report`: its table, and what it shows in place of that when asked to.
#pragma once

#include <optional>
#include <span>

#include "tools/analysis/statistics.h"
#include "tools/views/query.h"

namespace calltape {

// The rows are sorted, by thread first. `top` is how many to show of each thread.
void print_report_table(const Query& query, std::span<const FunctionStatistics> rows, size_t top,
                        std::optional<CpuTotals> cpu);  // Without `cpu` there is no such column.
void write_report_table(const Query& query, std::span<const FunctionStatistics> rows, size_t top,
                        const CpuTotals& cpu);

void show_histograms(const Query& query, std::span<const FunctionStatistics> rows, bool as_json);

// These two read the calls. `top` is the number of stacks or rules, or SIZE_MAX for the usual.
void show_stack_use(Query& query, size_t top, bool as_json);
void show_suggested_rules(Query& query, size_t top, bool as_json);

}  // namespace calltape
