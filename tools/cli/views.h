// The commands that read tapes and print to standard output. They throw std::runtime_error for the user.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "tools/analysis/selection.h"
#include "tools/cli/output.h"

namespace calltape {

struct ViewOptions {
  std::vector<std::string> tapes;
  FilterOptions filters;
  bool library_calls = false;
  bool full_names = false;
  bool json = false;
  ColorMode color = ColorMode::kAuto;
};

enum class SortKey : uint8_t { kTotal, kSelf, kCalls, kMedian, kP99, kMax, kName };

struct ReportOptions {
  SortKey sort = SortKey::kTotal;
  bool by_thread = false;
  bool suggest_rules = false;
  size_t top = std::numeric_limits<size_t>::max();  // Rows to show, for each thread if by thread.
};

struct ReplayOptions {
  bool no_fold = false;
};

void show_report(const ViewOptions& options, const ReportOptions& report);
void show_replay(const ViewOptions& options, const ReplayOptions& replay);
void show_graph(const ViewOptions& options);
void show_info(const ViewOptions& options);

}  // namespace calltape
