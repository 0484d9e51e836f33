#include "tools/text/display_names.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "instrument/names.h"
#include "tools/text/overloads.h"
#include "tools/text/safe_text.h"

namespace calltape {
namespace {

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// The sets of two or more functions that have the same name.
std::vector<std::vector<FunctionId>> namesakes(const std::vector<std::string>& names) {
  struct Seen {
    FunctionId first;
    uint32_t set;
  };
  absl::flat_hash_map<std::string_view, Seen> seen(names.size());
  std::vector<std::vector<FunctionId>> sets;
  for (FunctionId id = 0; id < names.size(); ++id) {
    Seen& entry = seen.try_emplace(names[id], Seen{id, kNone}).first->second;
    if (entry.first == id) continue;
    if (entry.set == kNone) {
      entry.set = static_cast<uint32_t>(sets.size());
      sets.push_back({entry.first});
    }
    sets[entry.set].push_back(id);
  }
  return sets;
}

std::vector<std::string> short_names(std::span<const Function> functions) {
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const Function& function : functions) {
    // Such as `(kernel)`, which is no C++ name.
    const bool is_remark =
        function.name.starts_with('(') && function.name.find(')') + 1 == function.name.size();
    names.push_back(is_remark ? function.name : instrument::short_name(function.name));
  }
  for (const std::vector<FunctionId>& set : namesakes(names)) {
    std::vector<std::string_view> full_names;
    full_names.reserve(set.size());
    for (const FunctionId id : set) full_names.emplace_back(functions[id].name);
    std::vector<std::string> distinct = tell_apart(names[set.front()], full_names);
    for (size_t i = 0; i < set.size(); ++i) names[set[i]] = std::move(distinct[i]);
  }
  return names;
}

std::vector<std::string> names_in_style(std::span<const Function> functions, NameStyle style) {
  if (style == NameStyle::kShort) return short_names(functions);
  std::vector<std::string> names;
  for (const Function& function : functions) names.push_back(function.name);
  return names;
}

// Adds the least of file name, line and path that no other function of the set has.
void add_places(std::span<const Function> functions, const std::vector<FunctionId>& set,
                std::vector<std::string>& labels) {
  absl::flat_hash_map<std::string, size_t> uses;
  for (const FunctionId id : set) {
    ++uses[base_name(functions[id].file)];
    ++uses[short_location(functions[id].file, functions[id].line)];
  }
  for (const FunctionId id : set) {
    const Function& function = functions[id];
    if (function.file.empty()) continue;
    std::string place = base_name(function.file);
    if (uses[place] > 1) place = short_location(function.file, function.line);
    if (uses[place] > 1) place = fmt::format("{}:{}", function.file, function.line);
    labels[id] += fmt::format(" [{}]", printable(place));
  }
}

}  // namespace

DisplayNames::DisplayNames(std::span<const Function> functions, NameStyle style) {
  // Which functions samples happen to meet must not change the names of the others.
  const std::span sampled(std::ranges::find_if(functions, &Function::only_sampled), functions.end());
  names_ = names_in_style(functions.first(functions.size() - sampled.size()), style);
  labels_.reserve(functions.size());
  for (const std::string& name : names_) labels_.push_back(printable(name));
  for (const std::vector<FunctionId>& set : namesakes(names_)) add_places(functions, set, labels_);
  if (sampled.empty()) return;

  const FunctionId first_sampled = names_.size();
  std::ranges::move(names_in_style(sampled, style), back_inserter(names_));
  for (const std::vector<FunctionId>& set : namesakes(names_)) {
    if (set.back() >= first_sampled) names_[set.back()] = functions[set.back()].name;
  }
  for (const std::string& name : std::span(names_).subspan(first_sampled)) labels_.push_back(printable(name));
}

std::string short_location(const std::string& file, uint32_t line) {
  const std::string name = printable(base_name(file));
  return name.empty() || line == 0 ? name : fmt::format("{}:{}", name, line);
}

std::string call_site_text(const CallSite& site) {
  const char* unnamed = site.callback ? "untraced code" : "a pointer";
  const std::string place = short_location(site.file, site.line);
  return (site.via.empty() ? unnamed : printable(site.via)) + (place.empty() ? "" : " at " + place);
}

}  // namespace calltape
