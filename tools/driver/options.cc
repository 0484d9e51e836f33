#include "tools/driver/options.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <filesystem>
#include <set>
#include <stdexcept>

#include "tools/driver/command_line.h"

namespace calltape::driver {

Options parse_options(Subcommand subcommand, const Words& arguments) {
  const std::set<std::string> options_with_value = {"--level",      "--only",  "--skip",
                                                    "--skip-short", "--keep",  "--calls",
                                                    "--values",     "--rules", "--rules-path"};
  const auto misuse = [&](const std::string& problem) {
    return std::runtime_error(
        fmt::format("{}; see 'calltape {} --help'", problem, subcommand == Subcommand::kCc ? "cc" : "flags"));
  };

  // The flags may be used in another folder.
  const auto lasting_path = [&](const std::string& path) {
    return subcommand == Subcommand::kFlags && !path.empty() ? std::filesystem::absolute(path).native()
                                                             : path;
  };

  Options options;
  Words ini_files;
  IniFiles::Folders search_path;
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
    if (is_file) value = lasting_path(value);
    if (name == "--rules-path") {
      for (const std::string& folder : Words(absl::StrSplit(value, ':', absl::SkipEmpty())))
        search_path.emplace_back(folder);
    } else if (is_file && is_ini_file(value)) {
      ini_files.push_back(value);
    } else if (const std::optional<std::string> problem = options.selection.set(name.substr(2), value)) {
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
  for (const std::string& file : ini_files) {
    const IniFiles ini(search_path, installed_ini_folders(split_command(options.command).compiler.back()));
    for (std::string& path : options.tracers.emplace_back(read_tracer(file, ini)).files)
      path = lasting_path(path);
  }
  return options;
}

}  // namespace calltape::driver
