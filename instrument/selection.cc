#include "instrument/selection.h"

#include <algorithm>

#include "instrument/names.h"

namespace calltape::instrument {

std::optional<std::string> Selection::set(std::string_view key, std::string_view value) {
  if (key == "level") {
    if (value != "source" && value != "binary") {
      return "unknown level '" + std::string(value) + "': the levels are 'source' and 'binary'";
    }
    level_ = value == "source" ? Level::kSource : Level::kBinary;
    return std::nullopt;
  }

  std::vector<std::string>* patterns = nullptr;
  if (key == "only") patterns = &only_;
  if (key == "skip") patterns = &skip_;
  if (key == "keep") patterns = &keep_;
  if (patterns == nullptr) {
    return "unknown option '" + std::string(key) + "': the options are 'level', 'only', 'skip' and 'keep'";
  }
  if (value.empty() || value == "file:") return "option '" + std::string(key) + "' needs a pattern";
  patterns->emplace_back(value);
  return std::nullopt;
}

Treatment Selection::treatment(const FunctionFacts& function) const {
  const bool has_patterns = !only_.empty() || !skip_.empty() || !keep_.empty();
  const std::string name = has_patterns ? demangle(function.linkage_name) : std::string();
  const auto selected_by = [&](const std::vector<std::string>& patterns) {
    return std::ranges::any_of(
        patterns, [&](const std::string& pattern) { return matches(pattern, name, function.file); });
  };

  if (selected_by(skip_) || (!only_.empty() && !selected_by(only_))) return Treatment::kSkip;
  if ((level_ == Level::kSource && function.ordinary) || selected_by(keep_)) return Treatment::kKeep;
  return Treatment::kTraceIfItStays;
}

}  // namespace calltape::instrument
