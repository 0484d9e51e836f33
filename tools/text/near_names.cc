#include "tools/text/near_names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "instrument/names.h"

namespace calltape {
namespace {

constexpr size_t kMostSuggestions = 3;

// The edit distance, or any larger number than `limit` if it is beyond that.
size_t edit_distance(std::string_view from, std::string_view to, size_t limit) {
  if (from.size() > to.size() + limit || to.size() > from.size() + limit) return limit + 1;
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const size_t best = std::min({row[i] + 1, row[i + 1] + 1, diagonal + (c == to[i] ? 0 : 1)});
      diagonal = std::exchange(row[i + 1], best);
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> near_names(std::string_view pattern, std::span<const Function> functions) {
  std::string wanted(pattern.substr(0, pattern.find('(')));
  std::erase_if(wanted, [](char c) { return c == '*' || c == '?'; });
  absl::AsciiStrToLower(&wanted);
  if (wanted.empty() || wanted.starts_with("file:")) return {};
  const size_t limit = std::min<size_t>((wanted.size() + 2) / 3, 3);

  std::set<std::tuple<size_t, size_t, std::string>> best;  // Distance, length, name.
  for (const Function& function : functions) {
    std::string name = instrument::short_name(function.name);
    const std::string lower = absl::AsciiStrToLower(name);
    const std::string_view unqualified = std::string_view(lower).substr(lower.rfind(':') + 1);
    const size_t distance =
        std::min(edit_distance(wanted, lower, limit), edit_distance(wanted, unqualified, limit));
    if (distance > limit && lower.find(wanted) == std::string::npos) continue;
    best.emplace(std::min(distance, limit + 1), lower.size(), std::move(name));
    if (best.size() > kMostSuggestions) best.erase(std::prev(best.end()));
  }
  std::vector<std::string> names;
  names.reserve(best.size());
  for (const auto& [distance, length, name] : best) names.push_back(name);
  return names;
}

}  // namespace calltape
