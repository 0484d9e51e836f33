// Which functions are traced: the options that `calltape cc` hands to both plugins, and what they mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace calltape::instrument {

enum class Level : uint8_t { kSource, kBinary };

struct FunctionFacts {
  std::string_view linkage_name;
  std::string_view file;
  bool ordinary = false;  // Not inline, not a template, not a lambda, not from a system header.
};

enum class Treatment : uint8_t {
  kSkip,            // Gets no hooks.
  kTraceIfItStays,  // Gets hooks if it is still a function after optimisation.
  kKeep             // Is kept a function of its own, and gets hooks.
};

class Selection {
 public:
  // Takes one plugin option: `level`, `only`, `skip` or `keep`. Returns what is wrong with it, if anything.
  std::optional<std::string> set(std::string_view key, std::string_view value);

  // `skip` wins over `only`, and both over `keep`, which works at either level.
  [[nodiscard]] Treatment treatment(const FunctionFacts& function) const;

  [[nodiscard]] Level level() const { return level_; }
  // Whether any function can get Treatment::kKeep.
  [[nodiscard]] bool may_keep() const { return level_ == Level::kSource || !keep_.empty(); }

 private:
  Level level_ = Level::kSource;
  std::vector<std::string> only_;
  std::vector<std::string> skip_;
  std::vector<std::string> keep_;
};

}  // namespace calltape::instrument
