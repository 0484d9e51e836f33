// `calltape explain`: why the slowest calls were slow.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/analysis/causes.h"
#include "tools/analysis/outliers.h"
#include "tools/views/query.h"

namespace calltape {

struct Finding {
  Outlier outlier;
  CallProfile profile;
  Explanation explanation;
  std::vector<Contention> contentions;

  [[nodiscard]] MeasuredTime duration() const {
    return {outlier.call.end_ns - outlier.call.begin_ns, outlier.call.estimated};
  }
  [[nodiscard]] OffCpu off_cpu() const { return OffCpu(profile.off_cpu) += profile.off_cpu_in_waits; }
  [[nodiscard]] bool has_typical() const { return !outlier.typical.empty(); }
  [[nodiscard]] bool has_few_peers() const { return outlier.function_calls <= OutlierSearch::kEnoughPeers; }
};

// There must be a finding. `tapes` are as the command line named them.
void print_explanation(const Query& query, std::span<const Finding> findings,
                       const std::vector<std::string>& tapes);
void write_explanation(const Query& query, std::span<const Finding> findings);

}  // namespace calltape
