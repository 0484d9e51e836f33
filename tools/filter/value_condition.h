// A test of `--where`, as `id=7`, `key=al*`, `point.x>=3` or `return!=NULL`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/calls/call_stream.h"

namespace calltape {

class ValueCondition {
 public:
  // Throws std::runtime_error with a message that quotes the text.
  explicit ValueCondition(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }
  // As in Function::value_names.
  [[nodiscard]] const std::string& name() const { return name_; }

  // A value that is missing or unavailable passes no test.
  [[nodiscard]] bool passes(const CallValues& values) const;

 private:
  [[nodiscard]] const Value* find(const CallValues& values) const;
  [[nodiscard]] std::optional<bool> matches(const Value& value) const;

  std::string text_;
  std::string name_;
  bool if_less_ = false;
  bool if_equal_ = false;
  bool if_greater_ = false;
  std::string pattern_;
  std::optional<long double> number_;  // Holds any 64-bit integer.
  double real_ = 0;
};

}  // namespace calltape
