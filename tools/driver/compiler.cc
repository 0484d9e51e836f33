#include "tools/driver/compiler.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <stdexcept>
#include <string_view>

#include "tools/driver/command_line.h"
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

std::string plain_processor(const std::string& name) {
  if (name == "amd64") return "x86_64";
  if (name == "arm64") return "aarch64";
  if (name == "sparcv9") return "sparc64";
  if (name == "hppa1.1" || name == "hppa2.0") return "hppa";
  if (!name.starts_with("arm") && !name.starts_with("thumb")) return name;
  return name.find("eb") == std::string::npos ? "arm" : "armeb";
}

// GCC names the same target whatever these options say.
void refuse_other_variants(const Compiler& compiler, const Words& options) {
  const auto refuse_if_last = [&](const Words& variants, const std::string& usual) {
    const auto last = std::find_if(options.rbegin(), options.rend(), [&](const std::string& option) {
      return option == usual || std::ranges::count(variants, option) != 0;
    });
    if (last == options.rend() || *last == usual) return;
    throw std::runtime_error(fmt::format("cannot trace code built with {0}: the runtime for {1} is for {2}",
                                         *last, plain_triple(compiler.target), usual));
  };
  refuse_if_last({"-m16", "-m32", "-mx32"}, "-m64");
  if (compiler.target.starts_with("arm-") || compiler.target.starts_with("aarch64-"))
    refuse_if_last({"-mbig-endian"}, "-mlittle-endian");
}

// Without running it, which takes Clang nearly as long as to compile a small file.
std::optional<Compiler> recognise(const Words& command, const Words& options) {
  // Each `name` is the compiler's file.
  const std::vector<Compiler> known = {
#include "known_compilers.inc"
  };
  if (!std::all_of(command.begin(), command.end() - 1, is_launcher)) return std::nullopt;
  const auto found = std::ranges::find(known, find_program(command.back()).native(), &Compiler::name);
  if (found == known.end()) return std::nullopt;
  Compiler compiler = *found;
  if (compiler.family == Family::kGcc) return compiler;

  // Clang takes its target from a name such as aarch64-linux-gnu-clang-19, and from its options.
  const std::string name = std::filesystem::path(command.back()).filename();
  if (name.find('-') < name.find_last_not_of("-.0123456789")) return std::nullopt;
  if (options.empty()) return compiler;
  constexpr std::string_view kTarget = "--target=";
  if (options.size() > 1 || !options.front().starts_with(kTarget)) return std::nullopt;
  compiler.target = options.front().substr(kTarget.size());
  // Only Clang knows what a shorter or rarer spelling stands for.
  const bool is_plain = compiler.target.ends_with("-linux-gnu") || compiler.target.ends_with("-none-eabi") ||
                        compiler.target.ends_with("-eabihf") || compiler.target.ends_with("-gnueabihf");
  return is_plain ? std::optional(compiler) : std::nullopt;
}

Compiler ask(const Words& command, const Words& options) {
  const std::string banner = outcome_of(joined({command, options, {"-v"}})).output;
  if (const std::optional<Compiler> compiler = parse_version_banner(banner)) return *compiler;
  throw std::runtime_error(fmt::format("'{}' is neither GCC nor Clang; to -v it answers: {}",
                                       shell_line(command),
                                       banner.empty() ? "(nothing)" : banner.substr(0, banner.find('\n'))));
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

std::string plain_triple(const std::string& triple) {
  const Words fields = absl::StrSplit(triple, '-');
  const auto system = std::find(fields.begin() + 1, fields.end(), "linux");
  const std::string processor = plain_processor(fields.front());
  if (system == fields.end()) {
    const bool is_bare = fields.back().starts_with("eabi") || fields.back() == "elf";
    // One runtime serves both ways of passing floats.
    return is_bare ? fmt::format("{}-none-{}", processor, fields.back().substr(0, 4)) : triple;
  }
  return fmt::format("{}-linux-{}", processor, system + 1 == fields.end() ? "gnu" : fields.back());
}

Compiler identify(const Words& command, const Words& arguments) {
  const Words options = target_options(arguments);
  const std::optional<Compiler> known = recognise(command, options);
  Compiler compiler = known ? *known : ask(command, options);
  compiler.name = command.back();
  if (compiler.family == Family::kGcc) refuse_other_variants(compiler, options);
  return compiler;
}

}  // namespace calltape::driver
