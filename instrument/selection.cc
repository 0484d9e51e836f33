#include "instrument/selection.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

#include "instrument/abi.h"
#include "instrument/names.h"

namespace calltape::instrument {
namespace {

constexpr auto kPatternKeys =
    std::to_array<std::string_view>({"only", "skip", "skip-short", "keep", "calls", "values"});

// Each list, with the keys that it stands for.
constexpr auto kLists = std::to_array<std::array<std::string_view, 3>>(
    {{"traces", "only", "keep"}, {"signatures", "only", "values"}, {"triggers"}, {"disabled"}, {"partial"}});

// `explain` tells locks apart by their addresses.
constexpr auto kLockPrefixes = std::to_array<std::string_view>(
    {"pthread_mutex_", "pthread_rwlock_", "pthread_spin_", "pthread_cond_", "mtx_", "cnd_"});

bool is_lock_function(std::string_view name) {
  return std::ranges::any_of(kLockPrefixes, [name](auto prefix) { return name.starts_with(prefix); });
}

// What compilers and macros call behind the user's back, as __errno_location and __cxa_begin_catch.
bool is_reserved(std::string_view name) { return name.starts_with("__") || name.starts_with("_Unwind_"); }

// A path that starts with `/` or `./` names a place, however the build or ccache spells the way to it.
bool selects(std::string_view pattern, std::string_view name, std::string_view file) {
  if (matches(pattern, name, file)) return true;
  const bool absolute = pattern.find("file:/") != std::string_view::npos;
  if (file.empty() || (!absolute && pattern.find("file:./") == std::string_view::npos)) return false;
  std::error_code error;
  const std::filesystem::path here = std::filesystem::current_path(error);
  const std::filesystem::path path = (here / file).lexically_normal();
  return matches(pattern, name, (absolute ? path : "." / path.lexically_relative(here)).native());
}

}  // namespace

std::optional<std::string> Selection::set(std::string_view key, std::string_view value) {
  for (const auto& keys : kLists) {
    if (key != keys.front()) continue;
    std::istringstream names{std::string(value)};
    for (std::string name; std::getline(names, name, ',');) {
      for (const std::string_view implied : keys) {
        if (!implied.empty()) lists_[std::string(implied)].insert(name);
      }
    }
    rules_.push_back({std::string(key), std::string(value)});
    return std::nullopt;
  }
  if (key != "rules" && key != "depends") return add(key, value);
  if (value.empty()) return "option '" + std::string(key) + "' needs a file";
  files_.emplace_back(value);
  return key == "rules" ? read(files_.back()) : std::nullopt;
}

std::optional<std::string> Selection::add(std::string_view key, std::string_view value) {
  if (key == "level") {
    if (value != "source" && value != "binary") {
      return "unknown level '" + std::string(value) + "': the levels are 'source' and 'binary'";
    }
    level_ = value == "source" ? Level::kSource : Level::kBinary;
  } else if (std::ranges::find(kPatternKeys, key) == kPatternKeys.end()) {
    return "unknown option '" + std::string(key) +
           "': the rules are 'level', 'only', 'skip', 'skip-short', 'keep', 'calls' and 'values'";
  } else if (value.empty() || value == "file:") {
    return "option '" + std::string(key) + "' needs a pattern";
  } else if (std::optional<std::string> problem = pattern_problem(value)) {
    return problem;
  }
  rules_.push_back({std::string(key), std::string(value)});
  return std::nullopt;
}

std::optional<std::string> Selection::read(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    const int cause = file ? EISDIR : errno;
    return "cannot read the rules file " + path + ": " + std::generic_category().message(cause);
  }
  std::ostringstream text;
  text << file.rdbuf();
  return parse(text.str(), path);
}

std::optional<std::string> Selection::parse(std::string_view text, std::string_view file_name) {
  if (text.find('\0') != std::string_view::npos) {
    return std::string(file_name) + ": not UTF-8 text; save the rules as UTF-8";
  }
  size_t line = 0;
  for (const auto& [key, value] : split_rules(text)) {
    ++line;
    if (key.empty()) continue;
    // No name starts so, and taking it for a pattern would match nothing in silence.
    const std::optional<std::string> problem =
        value.starts_with('=') ? "write a rule as '" + key + " VALUE', without '='" : add(key, value);
    if (problem) return std::string(file_name) + ":" + std::to_string(line) + ": " + *problem;
  }
  return std::nullopt;
}

bool Selection::has(std::string_view key) const {
  return lists_.contains(key) || std::ranges::find(rules_, key, &Rule::key) != rules_.end();
}

bool Selection::is_listed(std::string_view key, const FunctionFacts& function) const {
  const auto list = lists_.find(key);
  return list != lists_.end() && (list->second.contains(std::string(function.linkage_name)) ||
                                  list->second.contains(short_name(demangle(function.linkage_name))));
}

uint8_t Selection::list_flags(const FunctionFacts& function) const {
  return (is_listed("only", function) ? abi::kListed : 0) |
         (is_listed("triggers", function) ? abi::kTrigger : 0) |
         (lists_.contains("triggers") ? abi::kAwaitsTrigger : 0) |
         (is_listed("disabled", function) ? abi::kDisabled : 0) |
         (is_listed("partial", function) ? abi::kMissesCalls : 0);
}

bool Selection::applies(std::string_view key, const FunctionFacts& function, std::string_view name) const {
  return std::ranges::find(function.attributes, key) != function.attributes.end() ||
         is_listed(key, function) || std::ranges::any_of(rules_, [&](const Rule& rule) {
           return rule.key == key && selects(rule.value, name, function.file);
         });
}

Treatment Selection::treatment(const FunctionFacts& function) const {
  const bool has_patterns = std::ranges::any_of(rules_, [](const Rule& rule) { return rule.key != "level"; });
  const std::string name = has_patterns ? demangle(function.linkage_name) : "";
  if (applies("skip", function, name) || applies("skip-short", function, name) ||
      (has("only") && !applies("only", function, name))) {
    return Treatment::kSkip;
  }
  const bool kept = (level_ == Level::kSource && function.ordinary) || applies("keep", function, name) ||
                    applies("values", function, name);
  return kept ? Treatment::kKeep : Treatment::kTraceIfItStays;
}

bool Selection::says_short(const FunctionFacts& function) const {
  return has("skip-short") && applies("skip-short", function, demangle(function.linkage_name));
}

bool Selection::wants_values(const FunctionFacts& function) const {
  return applies("values", function, has("values") ? demangle(function.linkage_name) : "");
}

std::optional<CalleeChoice> Selection::choice(const FunctionFacts& callee) const {
  if (!has("calls") || callee.linkage_name.starts_with("calltape_")) return std::nullopt;
  const std::string spelled = demangle(callee.linkage_name);
  const std::string plain = plain_name(spelled);
  std::optional<CalleeChoice> choice;
  for (const auto& [key, pattern] : rules_) {
    if (key != "calls" || (is_reserved(plain) && !pattern.starts_with('_'))) continue;
    if (!selects(pattern, plain, callee.file) && !selects(pattern, spelled, callee.file)) continue;
    if (!choice) choice = {.stays_tail_call = !callee.library};
    choice->stays_tail_call &=
        pattern.find_first_of("*?[") != std::string::npos || pattern.starts_with("file:");
  }
  if (choice) {
    choice->values =
        is_lock_function(plain) || applies("values", callee, plain) || applies("values", callee, spelled);
  }
  return choice;
}

}  // namespace calltape::instrument
