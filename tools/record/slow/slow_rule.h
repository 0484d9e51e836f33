// A rule of `record --slow`.
#pragma once

#include <cstdint>
#include <string>

namespace calltape {

struct SlowRule {
  std::string text;  // As it was given.
  std::string pattern;
  int64_t limit_ns;
};

// Takes `PATTERN>DURATION`. Throws std::runtime_error with a message that quotes the text.
SlowRule parse_slow_rule(const std::string& text);

}  // namespace calltape
