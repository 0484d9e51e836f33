#include "tools/driver/compiler.h"

#include <fmt/format.h>

#include <charconv>
#include <stdexcept>
#include <string_view>

#include "tools/driver/process.h"

namespace calltape::driver {
namespace {

// The rest of the line after `label`, or nothing.
std::string_view text_after(std::string_view text, std::string_view label) {
  const size_t start = text.find(label);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + label.size());
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::optional<Compiler> parse_version_banner(const std::string& banner) {
  const std::string_view clang_version = text_after(banner, "clang version ");
  const std::string_view version = clang_version.empty() ? text_after(banner, "gcc version ") : clang_version;

  Compiler compiler;
  compiler.family = clang_version.empty() ? Family::kGcc : Family::kClang;
  compiler.target = text_after(banner, "Target: ");
  std::from_chars(version.data(), version.data() + version.size(), compiler.major);
  // Compilers that only claim to be compatible with a GCC version name no target.
  if (compiler.major == 0 || compiler.target.empty()) return std::nullopt;
  return compiler;
}

Compiler identify(const Words& command) {
  Words question = command;
  question.emplace_back("-v");
  const std::string banner = output_of(question);
  std::optional<Compiler> compiler = parse_version_banner(banner);
  if (!compiler) {
    throw std::runtime_error(fmt::format("'{}' is neither GCC nor Clang; to -v it answers: {}",
                                         shell_line(command),
                                         banner.empty() ? "(nothing)" : banner.substr(0, banner.find('\n'))));
  }
  compiler->name = command.back();
  return *compiler;
}

}  // namespace calltape::driver
