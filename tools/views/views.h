// The commands that show tapes as text or JSON. Each reads the tapes, and writes to standard output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/views/view_options.h"

namespace calltape {

enum class SortKey : uint8_t { kTotal, kSelf, kCpu, kCalls, kMedian, kP99, kMax, kName };

struct ReportOptions {
  SortKey sort = SortKey::kTotal;
  bool by_thread = false;
  size_t top = SIZE_MAX;  // Rows to show, for each thread if by thread.
  std::optional<std::string> histogram;
  bool stack = false;
  bool suggest_rules = false;
};

struct DiffOptions {
  std::vector<std::string> second_side;
  std::vector<std::string> checks;
  std::optional<uint32_t> top;
};

struct StackOptions {
  ViewOptions view;
  std::vector<std::string> binary_folders;
  std::vector<std::string> threads;
  uint32_t last = 8;
};

void show_report(ViewOptions options, const ReportOptions& report);
void show_replay(const ViewOptions& options, bool fold);
void show_graph(const ViewOptions& options);
// With a pattern, of the functions that it names.
void show_explanation(ViewOptions options, const std::optional<std::string>& pattern,
                      std::optional<uint32_t> top);
// Returns the exit status.
int show_diff(const ViewOptions& view, const DiffOptions& options);
void show_stacks(StackOptions options);
void show_info(const ViewOptions& options);

}  // namespace calltape
