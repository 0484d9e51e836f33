#include "tools/driver/flags.h"

#include <fmt/format.h>

#include <array>
#include <stdexcept>
#include <string_view>

#include "instrument/abi.h"

#include "tools/driver/parts.h"

namespace calltape::driver {
namespace {

namespace fs = std::filesystem;

// Takes the hooks out of their archive even when it comes before the objects that call them.
constexpr const char* kRequireHooks = "-Wl,-u,__calltape_event";

// Traced libraries find the executable's recorder through these.
constexpr std::array kRecorderSymbols = {"__calltape_thread", "__calltape_targets", "__calltape_runtime"};

// Compilers drop calls of these, expand them in place or turn them into calls of others. Those that are
// chosen stay as they are written. Functions such as strlen cannot be listed: constant expressions may use
// them.
constexpr auto kRewrittenFunctions = std::to_array<std::string_view>(
    {"malloc",        "calloc",        "realloc",       "free",     "aligned_alloc", "posix_memalign",
     "strdup",        "strndup",       "memcpy",        "memmove",  "mempcpy",       "memset",
     "bzero",         "strcpy",        "strncpy",       "stpcpy",   "strcat",        "strncat",
     "printf",        "fprintf",       "vprintf",       "vfprintf", "sprintf",       "snprintf",
     "vsnprintf",     "puts",          "putchar",       "fputs",    "fwrite",        "__printf_chk",
     "__fprintf_chk", "__vprintf_chk", "__vfprintf_chk"});

std::string library(const fs::path& folder, std::string_view name) {
  const fs::path path = folder / name;
  if (!fs::exists(path)) {
    throw std::runtime_error(fmt::format("{} is missing; build or install all of calltape", path.native()));
  }
  return path;
}

}  // namespace

Words plugin_flags(const fs::path& parts, const Compiler& compiler, const instrument::Selection& selection) {
  const fs::path plugin = find_plugin(parts, compiler);
  Words flags = {"-fplugin=" + plugin.native()};
  if (compiler.family == Family::kClang) {
    flags.push_back("-fpass-plugin=" + plugin.native());
    // No pass has this name, but it makes Clang keep lines. See track_lines in llvm-pass/llvm.h.
    if (compiler.major < 19) flags.emplace_back("-Rpass-analysis=calltape");
  }

  const auto add_option = [&](const std::string& key, const std::string& value) {
    if (compiler.family == Family::kGcc) {
      flags.push_back(fmt::format("-fplugin-arg-{}-{}={}", plugin.stem().native(), key, value));
    } else {
      append(flags, {"-Xclang", "-mllvm", "-Xclang", fmt::format("-calltape-{}={}", key, value)});
    }
  };
  for (const auto& [key, value] : selection.rules()) add_option(key, value);
  for (const std::string& file : selection.files()) {
    // Clang's plugin does not run under -M.
    compiler.family == Family::kGcc ? add_option("depends", file)
                                    : append(flags, {"-Xclang", "-fdepfile-entry=" + file});
  }

  for (const std::string_view name : kRewrittenFunctions) {
    const instrument::FunctionFacts function{.linkage_name = name, .file = ""};
    if (selection.choice(function) || (selection.list_flags(function) & abi::kListed) != 0)
      flags.push_back(fmt::format("-fno-builtin-{}", name));
  }
  return flags;
}

Words api_flags(const fs::path& parts) {
  return {"-DCALLTAPE_TRACING", "-isystem" + (parts / "include").native()};
}

Words allowed_unused(const Compiler& compiler, Words flags) {
  if (compiler.family == Family::kClang) {
    flags.insert(flags.begin(), "--start-no-unused-arguments");
    flags.emplace_back("--end-no-unused-arguments");
  }
  return flags;
}

Words runtime_flags(const fs::path& folder, Job job) {
  if (job == Job::kQuery || job == Job::kCompile) return {};

  Words flags = {kRequireHooks, library(folder, "libcalltape_module.a")};
  if (job == Job::kSharedObject || job == Job::kHidingExecutable) {
    append(flags, {library(folder, "libcalltape_runtime.so"), "-Xlinker", "-rpath=" + folder.native()});
    return flags;
  }
  flags.push_back(library(folder, "libcalltape_runtime.a"));
  if (job == Job::kExecutable) {
    for (const char* symbol : kRecorderSymbols)
      flags.push_back(fmt::format("-Wl,--export-dynamic-symbol={}", symbol));
  }
  return flags;
}

Words runtime_flags_for_any_link(const fs::path& folder) {
  // The linker takes the shared runtime or the static one, as the link requires.
  Words flags = {kRequireHooks, "-L" + folder.native(), "-lcalltape_module", "-lcalltape_runtime",
                 "-Wl,-rpath," + folder.native()};
  // See static_pie.c.
  if (fs::exists(folder / "libcalltape_static_pie.a"))
    append(flags, {"-lcalltape_static_pie", "-Wl,--wrap=_dl_relocate_static_pie"});
  return flags;
}

}  // namespace calltape::driver
