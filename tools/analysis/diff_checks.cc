#include "tools/analysis/diff_checks.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "tools/text/quantities.h"

namespace calltape {
namespace {

using Kind = DiffCheck::Kind;

DiffCheck parse_check(const std::string& text) {
  static constexpr auto kKinds =
      std::to_array<std::pair<std::string_view, Kind>>({{"new", Kind::kNew},
                                                        {"lost", Kind::kLost},
                                                        {"retargeted", Kind::kRetargeted},
                                                        {"edges", Kind::kEdges},
                                                        {"sequence", Kind::kSequence},
                                                        {"calls", Kind::kCalls},
                                                        {"time", Kind::kTime}});
  const size_t sign = text.find('>');
  const auto* known =
      std::ranges::find(kKinds, text.substr(0, sign), [](const auto& kind) { return kind.first; });
  if (known == kKinds.end()) {
    throw std::runtime_error(
        fmt::format("'{}' is not a check: give new, lost, retargeted, edges, sequence, calls, time, or one "
                    "such as 'time>20%'",
                    text));
  }
  DiffCheck check{.text = text, .kind = known->second};
  if (sign == std::string::npos) return check;
  if (check.kind != Kind::kCalls && check.kind != Kind::kTime)
    throw std::runtime_error(fmt::format("'{}' has a limit, which only calls and time take", text));

  const std::string limit = text.substr(sign + 1);
  bool valid = true;
  if (limit.ends_with('%')) {
    valid =
        absl::SimpleAtod(limit.substr(0, limit.size() - 1), &check.percent) && std::isfinite(check.percent);
  } else if (check.kind == Kind::kTime) {
    check.amount = parse_duration(limit);
  } else {
    valid = absl::SimpleAtoi(limit, &check.amount);
  }
  if (valid && check.percent >= 0 && check.amount >= 0) return check;
  throw std::runtime_error(
      fmt::format("'{}' is not a limit: write 'calls>100', 'calls>10%' or 'time>5ms'", limit));
}

}  // namespace

std::vector<Change> DiffCheck::offenders(const RunDiff& diff) const {
  std::vector<Change> changes;
  if (kind == Kind::kCalls) changes = diff.counts;
  if (kind == Kind::kTime) {
    changes = diff.times;
    changes.push_back(diff.all_time);
  }
  std::erase_if(changes, [this](const Change& change) {
    const int64_t growth = kind == Kind::kCalls ? std::abs(change.growth()) : change.growth();
    return !change.is_real() || growth <= amount ||
           100 * static_cast<double>(growth) <= percent * static_cast<double>(change.before);
  });
  return changes;
}

bool DiffCheck::fails(const RunDiff& diff, const SequenceDiff& sequences) const {
  const auto covers = [this](Kind part) { return kind == part || kind == Kind::kEdges; };
  return (covers(Kind::kNew) && !diff.new_edges.empty()) ||
         (covers(Kind::kLost) && !diff.lost_edges.empty()) ||
         (covers(Kind::kRetargeted) && !diff.retargeted.empty()) ||
         (kind == Kind::kSequence && sequences.differs()) || !offenders(diff).empty();
}

std::vector<DiffCheck> parse_diff_checks(std::string_view text) {
  std::string compact(text);
  std::erase_if(compact, absl::ascii_isspace);
  std::vector<DiffCheck> checks;
  for (const auto part : absl::StrSplit(compact, ',')) checks.push_back(parse_check(std::string(part)));
  return checks;
}

}  // namespace calltape
