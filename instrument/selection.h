// What is traced: the rules that the launcher and both plugins take, and what they mean.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "instrument/rules.h"

namespace calltape::instrument {

enum class Level : uint8_t { kSource, kBinary };

struct FunctionFacts {
  std::string_view linkage_name;
  std::string_view file;
  bool ordinary = false;  // Not inline, not a template, not a lambda, not from a system header.
  bool library = false;   // From a system header.
  std::vector<std::string> attributes = {};  // The keys of the rules that <calltape/attributes.h> put on it.
};

enum class Treatment : uint8_t {
  kSkip,            // Gets no hooks.
  kTraceIfItStays,  // Gets hooks if it is still a function after optimisation.
  kKeep             // Is kept a function of its own, and gets hooks.
};

// How the calls of a callee that `calls` has chosen are recorded.
struct CalleeChoice {
  // A tail call has no end to stamp, so it becomes a plain call. But where a wildcard matches the user's own
  // function, that may be traced in another file, in a cycle of tail calls that would overflow the stack.
  bool stays_tail_call = false;
  bool values = false;
};

class Selection {
 public:
  // Takes one option: a rule (`level`, `only`, `skip`, `skip-short`, `keep`, `calls`, `values`), `rules` with
  // a file of them, or `depends` with a file whose rules are given one by one. Returns what is wrong, if
  // anything.
  //
  // The launcher passes a trace linker's configuration on as lists of names, with commas between them:
  //   traces       these are kept, and count as `only`
  //   signatures   the same, with `values`
  //   triggers, disabled, partial   these get abi::kTrigger, kDisabled and kMissesCalls
  std::optional<std::string> set(std::string_view key, std::string_view value);

  // Takes the text of a rules file. A problem starts with `file_name` and the line.
  std::optional<std::string> parse(std::string_view text, std::string_view file_name);

  // `skip` wins over `only`, and both over `keep` and `values`, which work at either level.
  [[nodiscard]] Treatment treatment(const FunctionFacts& function) const;
  // Whether the function is skipped with a promise that it is short, so that calls of it are brief.
  [[nodiscard]] bool says_short(const FunctionFacts& function) const;
  [[nodiscard]] bool wants_values(const FunctionFacts& function) const;
  // Those of an enter record that come from the lists.
  [[nodiscard]] uint8_t list_flags(const FunctionFacts& function) const;
  // Nothing unless `calls` chooses the callee.
  [[nodiscard]] std::optional<CalleeChoice> choice(const FunctionFacts& callee) const;

  [[nodiscard]] Level level() const { return level_; }
  [[nodiscard]] bool has(std::string_view key) const;
  // In the order given, with those of files in their places.
  [[nodiscard]] const Rules& rules() const { return rules_; }
  // The rules files, which the compiler's output depends on.
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }

 private:
  std::optional<std::string> add(std::string_view key, std::string_view value);
  std::optional<std::string> read(const std::string& path);
  [[nodiscard]] bool is_listed(std::string_view key, const FunctionFacts& function) const;
  // `name` is the function's, demangled.
  [[nodiscard]] bool applies(std::string_view key, const FunctionFacts& function,
                             std::string_view name) const;

  Level level_ = Level::kSource;
  Rules rules_;
  std::map<std::string, std::set<std::string>, std::less<>>
      lists_;  // By their keys, and by those they imply.
  std::vector<std::string> files_;
};

}  // namespace calltape::instrument
