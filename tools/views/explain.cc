#include "tools/views/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tools/text/safe_text.h"
#include "tools/views/named_functions.h"
#include "tools/views/views.h"

namespace calltape {
namespace {

constexpr size_t kUsualCount = 3;

// One reading chooses the calls, and a second looks inside them. A third is for the holders of locks.
std::vector<Finding> investigate(Query& query, const std::vector<FunctionId>& functions, size_t count) {
  OutlierSearch search(query.catalog(), functions, count);
  query.read(search);
  std::vector<Finding> findings;
  for (Outlier& outlier : search.finish()) findings.push_back({std::move(outlier), {}, {}, {}});
  if (findings.empty()) return findings;

  CallProfiler profiler(query.catalog(), query.trace().schedule());
  std::map<FunctionId, CallProfile> typical;
  for (Finding& finding : findings) {
    const FunctionId function = finding.outlier.call.function;
    profiler.watch(function, finding.outlier.call.serial, finding.profile);
    for (const uint64_t serial : finding.outlier.typical) profiler.watch(function, serial, typical[function]);
  }
  query.read(profiler);

  std::vector<Contention*> contentions;
  for (Finding& finding : findings) {
    finding.explanation = find_causes(finding.profile, typical[finding.outlier.call.function]);
    const int64_t extra_ns = finding.duration().ns - finding.explanation.typical.ns;
    finding.contentions =
        contentions_of(finding.profile.lock_waits, std::max<int64_t>(extra_ns / 10, 10'000));
    for (Contention& contention : finding.contentions) {
      if (contention.waits.front().address != 0) contentions.push_back(&contention);
    }
  }
  if (!contentions.empty()) {
    LockHolderSearch holders(query.catalog(), contentions);
    query.read_unfiltered(holders);
    holders.finish();
  }
  return findings;
}

std::string nothing_found(const Query& query, const std::optional<std::string>& pattern) {
  if (pattern) return fmt::format("No calls of '{}'.\n", printable(*pattern));
  if (!query.catalog().slow_calls.empty())
    return "The calls that `record --slow` kept are not among those read.\n";
  return fmt::format(
      "No outliers: no function with over {} calls has one that took far longer than its median.\n"
      "`calltape explain TAPE FUNCTION` explains the slowest calls of any function.\n",
      OutlierSearch::kEnoughPeers);
}

}  // namespace

void show_explanation(ViewOptions options, const std::optional<std::string>& pattern,
                      std::optional<uint32_t> top) {
  options.library_calls = true;  // `usleep` says more than "its own code".
  Query::run(options, Untraced::kAll, [&](Query& query) {
    const size_t kept = pattern ? 0 : query.catalog().slow_calls.size();
    const std::vector<Finding> findings =
        investigate(query, pattern ? functions_named(query, *pattern) : std::vector<FunctionId>(),
                    top.value_or(std::max(kept, kUsualCount)));
    if (options.json) {
      write_explanation(query, findings);
    } else if (findings.empty()) {
      write_output(nothing_found(query, pattern));
    } else {
      print_explanation(query, findings, options.tapes);
    }
  });
}

}  // namespace calltape
