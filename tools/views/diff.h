// `calltape diff`: what changed between two runs, or two sets of runs.
#pragma once

#include <string>
#include <vector>

#include "tools/analysis/diff_checks.h"
#include "tools/views/tape_comparison.h"

namespace calltape {

// `top` is the most rows of each list.
void print_diff(const TapeComparison& diff, size_t top);
void write_diff(const TapeComparison& diff, size_t top, const std::vector<DiffCheck>& checks);

// `+12%`, or `new`.
std::string percent_text(const Change& change);

}  // namespace calltape
