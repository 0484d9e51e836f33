// Selection rules, from options and from rules files. The plugins get them one by one, never a file's name,
// so that ccache and build tools see a change.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace calltape::driver {

struct Rule {
  std::string key;
  std::string value;

  bool operator==(const Rule&) const = default;
};
using Rules = std::vector<Rule>;

// Throws, with `origin` before the message, if the plugins would refuse the rule.
Rule checked_rule(std::string_view key, std::string_view value, std::string_view origin);

// Parses the text of a rules file. Errors name `file_name` and the line.
Rules parse_rules(std::string_view text, std::string_view file_name);

Rules read_rules(const std::string& path);

}  // namespace calltape::driver
