#include "tools/driver/options.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>
#include <stdexcept>

namespace calltape::driver {

Options parse_options(Subcommand subcommand, const Words& arguments) {
  const std::set<std::string> options_with_value = {"--level", "--only",  "--skip",   "--skip-short",
                                                    "--keep",  "--calls", "--values", "--rules"};
  const auto misuse = [&](const std::string& problem) {
    return std::runtime_error(
        fmt::format("{}; see 'calltape {} --help'", problem, subcommand == Subcommand::kCc ? "cc" : "flags"));
  };

  Options options;
  auto next = arguments.begin();
  while (next != arguments.end() && next->starts_with('-')) {
    const std::string& word = *next++;
    if (word == "--") break;
    if (word == "-h" || word == "--help") {
      options.help = true;
      return options;
    }
    if (word == "--plugin-only" && subcommand == Subcommand::kFlags) {
      options.plugin_only = true;
      continue;
    }

    const std::string name = word.substr(0, word.find('='));
    if (!options_with_value.contains(name)) {
      throw misuse(fmt::format("unknown option '{}' before the compiler's name", word));
    }
    if (name == word && next == arguments.end()) throw misuse(name + " needs a value");
    std::string value = name == word ? *next++ : word.substr(name.size() + 1);
    const bool is_file = name == "--rules";
    // The flags may be used in another folder.
    if (is_file && subcommand == Subcommand::kFlags && !value.empty())
      value = std::filesystem::absolute(value);
    if (const std::optional<std::string> problem = options.selection.set(name.substr(2), value)) {
      throw std::runtime_error(is_file ? *problem : fmt::format("{}: {}", name, *problem));
    }
  }

  options.command.assign(next, arguments.end());
  if (options.command.empty()) throw misuse("name a compiler, such as gcc or clang-19");
  if (subcommand == Subcommand::kFlags) {
    // The compiler's own flags may follow, as they do in $(CC). One of ours there would be lost in silence.
    for (const std::string& word : options.command) {
      if (options_with_value.contains(word.substr(0, word.find('=')))) {
        throw misuse(fmt::format("'{}' must come before the compiler's name", word));
      }
    }
  }
  return options;
}

}  // namespace calltape::driver
