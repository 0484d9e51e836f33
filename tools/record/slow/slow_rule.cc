#include "tools/record/slow/slow_rule.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <stdexcept>

#include "instrument/names.h"
#include "tools/text/quantities.h"

namespace calltape {

// A name may have any number of `>`, and a duration has none.
SlowRule parse_slow_rule(const std::string& text) {
  const size_t split = text.rfind('>');
  std::string pattern(absl::StripAsciiWhitespace(text.substr(0, split)));
  if (split == std::string::npos || pattern.empty() || pattern == "file:") {
    throw std::runtime_error(fmt::format(
        "'{}' is not a rule: give FUNCTION>DURATION, in quotes to keep it from the shell, as in 'handle>5ms'",
        text));
  }
  try {
    if (const auto problem = instrument::pattern_problem(pattern)) throw std::runtime_error(*problem);
    const std::string duration(absl::StripAsciiWhitespace(text.substr(split + 1)));
    return {text, std::move(pattern), parse_duration(duration)};
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("in '{}', {}", text, error.what()));
  }
}

}  // namespace calltape
