// The checks of `calltape diff --fail-on`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tools/analysis/call_sequence.h"
#include "tools/analysis/run_diff.h"

namespace calltape {

struct DiffCheck {
  enum class Kind : uint8_t { kNew, kLost, kRetargeted, kEdges, kSequence, kCalls, kTime };

  // The changes of counts or times that fail the check.
  [[nodiscard]] std::vector<Change> offenders(const RunDiff& diff) const;
  [[nodiscard]] bool fails(const RunDiff& diff, const SequenceDiff& sequences) const;

  std::string text;
  Kind kind = Kind::kEdges;
  double percent = 0;  // A change must exceed both of these, and its noise.
  int64_t amount = 0;
};

// `edges,calls>10%,time>5ms`. Throws std::runtime_error with a message that quotes what is wrong.
std::vector<DiffCheck> parse_diff_checks(std::string_view text);

}  // namespace calltape
