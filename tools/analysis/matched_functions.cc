#include "tools/analysis/matched_functions.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace calltape {
namespace {

std::string_view last_parts(std::string_view path, size_t count) {
  if (count == 0) return {};
  for (size_t end = path.size(); end-- > 0;) {
    if (path[end] == '/' && --count == 0) return path.substr(end + 1);
  }
  return path;
}

// How many of their last parts tell different paths apart.
size_t parts_needed(const std::vector<std::string_view>& paths) {
  for (size_t count = 0;; ++count) {
    absl::flat_hash_map<std::string_view, std::string_view> seen;
    const auto is_distinct = [&](std::string_view path) {
      return seen.try_emplace(last_parts(path, count), path).first->second == path;
    };
    if (std::ranges::all_of(paths, is_distinct)) return count;
  }
}

}  // namespace

MatchedFunctions::MatchedFunctions(std::span<const Catalog* const> catalogs) {
  absl::flat_hash_map<std::string_view, size_t> parts;
  for (const Catalog* catalog : catalogs) {
    absl::flat_hash_map<std::string_view, std::vector<std::string_view>> paths;
    for (const Function& function : catalog->functions) {
      if (!function.only_sampled) paths[function.name].push_back(function.file);
    }
    for (const auto& [name, files] : paths) {
      if (files.size() > 1) parts[name] = std::max(parts[name], parts_needed(files));
    }
  }
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, FunctionKey> known;
  for (const Catalog* catalog : catalogs) {
    std::vector<FunctionKey>& own_keys = keys.emplace_back();
    for (const Function& function : catalog->functions) {
      const auto [entry, added] =
          known.try_emplace({function.name, last_parts(function.file, parts[function.name])}, origins.size());
      if (added) origins.emplace_back();
      if (added || function.traced)
        origins[entry->second] = {keys.size() - 1, static_cast<FunctionId>(own_keys.size())};
      own_keys.push_back(entry->second);
    }
  }
}

}  // namespace calltape
