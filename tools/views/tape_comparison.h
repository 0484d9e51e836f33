// Reads the tapes of `calltape diff`, and holds what differs between its two sides.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "tools/analysis/call_sequence.h"
#include "tools/analysis/run_diff.h"
#include "tools/views/query.h"

namespace calltape {

class TapeComparison {
 public:
  struct Tape {
    std::string path;
    std::unique_ptr<Query> query;
    std::vector<std::string> problems = {};
    uint64_t lost_events = 0;
    bool whole = true;  // It has calls, and lacks none.
  };
  struct Side {
    std::vector<Tape> tapes;
    bool repeatable = true;  // All its runs have the same call sequences.
  };

  // Each tape is one run. `options.tapes` is not used.
  TapeComparison(const ViewOptions& options, const std::array<std::vector<std::string>, 2>& paths);

  // The query that knows a function best, and its id there.
  [[nodiscard]] std::pair<const Query&, FunctionId> function(FunctionKey key) const;
  // The first run of each side is the one whose sequences are compared.
  [[nodiscard]] const Query& first(size_t side) const { return *sides[side].tapes.front().query; }
  [[nodiscard]] bool is_whole() const;
  // What every output must show, each sentence with its tape.
  [[nodiscard]] std::vector<std::string> problems() const;

  std::array<Side, 2> sides;
  RunDiff runs;
  SequenceDiff sequences;

 private:
  std::vector<const Query*> queries_;
  std::vector<MatchedFunctions::Origin> origins_;
};

}  // namespace calltape
