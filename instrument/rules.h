// The syntax of a rules file. selection.h says what the rules mean.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace calltape::instrument {

struct Rule {
  std::string key;
  std::string value;

  bool operator==(const Rule&) const = default;
};
using Rules = std::vector<Rule>;

// The text without byte order marks, with \n to end its lines, and with plain spaces.
std::string plainly_spelled(std::string_view text);

// The rule on each line. That of a blank line or a comment has no key.
Rules split_rules(std::string_view text);

}  // namespace calltape::instrument
