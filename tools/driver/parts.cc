#include "tools/driver/parts.h"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>
#include <stdexcept>
#include <string_view>

namespace calltape::driver {
namespace {

namespace fs = std::filesystem;

struct FamilyNames {
  std::string_view title;
  std::string_view c_command;
  std::string_view cxx_command;
  std::string_view plugin_prefix;  // The major version follows it.
};

// Indexed by Family.
constexpr std::array kFamilies = {FamilyNames{"GCC", "gcc", "g++", "calltape_gcc"},
                                  FamilyNames{"Clang", "clang", "clang++", "calltape_llvm"}};

bool is_this_machine(const std::string& target) { return target == CALLTAPE_HOST_PROCESSOR "-linux-gnu"; }

// By plain triple.
std::map<std::string, fs::path> other_targets(const fs::path& parts) {
  std::map<std::string, fs::path> folders;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(parts, error)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory() && name.find('-') != std::string::npos) folders[plain_triple(name)] = entry;
  }
  return folders;
}

// Adds the usual commands of the compilers whose plugins are in `folder`, such as gcc-12.
void list_compilers(const fs::path& folder, const std::string& prefix, bool cxx,
                    std::set<std::string>& commands) {
  std::error_code error;
  for (const fs::path& file : fs::directory_iterator(folder, error)) {
    const std::string stem = file.stem();
    for (const FamilyNames& family : kFamilies) {
      if (file.extension() != ".so" || !stem.starts_with(family.plugin_prefix)) continue;
      commands.insert(fmt::format("{}{}-{}", prefix, cxx ? family.cxx_command : family.c_command,
                                  stem.substr(family.plugin_prefix.size())));
    }
  }
}

std::string header_packages(const Compiler& compiler) {
  if (compiler.family == Family::kClang) return fmt::format("llvm-{0}-dev libclang-{0}-dev", compiler.major);
  const std::string target = plain_triple(compiler.target);
  if (is_this_machine(target)) return fmt::format("gcc-{}-plugin-dev", compiler.major);
  return target.find("-linux") == std::string::npos
             ? "gcc-" + target
             : fmt::format("gcc-{}-plugin-dev-{}", compiler.major, target);
}

}  // namespace

fs::path target_folder(const fs::path& parts, const Compiler& compiler) {
  const std::string target = plain_triple(compiler.target);
  if (is_this_machine(target)) return parts;
  const std::map<std::string, fs::path> others = other_targets(parts);
  if (others.contains(target)) return others.at(target);

  std::string targets = "this machine";
  for (const auto& [triple, folder] : others) targets += ", " + triple;
  throw std::runtime_error(fmt::format(
      "'{}' compiles for {}, and {} has a runtime only for {}. To add a target that docs/targets.md lists, "
      "install its GCC with the C++ compiler and the headers for plugins, and build calltape again",
      compiler.name, target, parts.native(), targets));
}

fs::path find_plugin(const fs::path& parts, const Compiler& compiler) {
  const FamilyNames& family = kFamilies.at(static_cast<size_t>(compiler.family));
  const fs::path target = target_folder(parts, compiler);
  const fs::path& folder = compiler.family == Family::kGcc ? target : parts;
  fs::path plugin = folder / fmt::format("{}{}.so", family.plugin_prefix, compiler.major);
  if (fs::exists(plugin)) return plugin;

  std::set<std::string> others;
  list_compilers(target, target == parts ? "" : target.filename().native() + "-",
                 compiler.name.find("++") != std::string::npos, others);
  throw std::runtime_error(fmt::format(
      "'{}' is {} {}, and {} has no plugin for it. {} its headers for plugins (Debian: {}) and build "
      "calltape again with it in CALLTAPE_COMPILERS",
      compiler.name, family.title, compiler.major, folder.native(),
      others.empty() ? "Install" : fmt::format("Use {}; or install", fmt::join(others, " or ")),
      header_packages(compiler)));
}

}  // namespace calltape::driver
